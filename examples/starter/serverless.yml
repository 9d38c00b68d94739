# Each function becomes the Knative Service SERVICE-KEY. `funcboard validate` checks this file.
service: starter

functions:
  hello:
    description: Says hello
    source: functions/hello
    environment:
      GREETING: Hello

# What differs between the environments of funcboard.toml. `funcboard render -e production` shows the result.
environments:
  production:
    provider:
      scale: { max: 20 }
    # functions:
    #   hello:
    #     domains: [hello.example.com]

  # A branch must not run the nightly jobs.
  review/*:
    provider:
      scale: { max: 2 }
    skip: [schedule]
