# Each function becomes the Knative Service SERVICE-KEY. `funcboard validate` checks this file.
service: starter

functions:
  hello:
    description: Says hello
    source: functions/hello
    environment:
      GREETING: Hello

# What differs in the pipeline's environments. `funcboard render -e production` shows the result.
environments:
  production:
    provider:
      namespace: starter-production
      create-namespace: true
      scale: { max: 20 }
    # functions:
    #   hello:
    #     domains: [hello.example.com]

  staging:
    provider:
      namespace: starter-staging
      create-namespace: true

  # Each branch gets a namespace of its own, and must not run the nightly jobs.
  review/*:
    provider:
      namespace: starter-${env:CI_ENVIRONMENT_SLUG, review}
      create-namespace: true
      scale: { max: 2 }
    skip: [schedule]
