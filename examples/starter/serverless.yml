# Each function becomes the Knative Service SERVICE-KEY. `funcboard validate` checks this file.
service: starter

functions:
  hello:
    description: Says hello
    source: functions/hello
    environment:
      GREETING: Hello
