# Funcboard's built-in example. The local cluster runs the images under funcboard.invalid from its own binary.
service: shop

x-idle: &idle
  annotations:
    autoscaling.knative.dev/initial-scale: 0
    autoscaling.knative.dev/window: 30s

functions:
  checkout:
    description: Prices a basket
    image: funcboard.invalid/example/checkout
    scale: { min: 1 }

  echo:
    <<: *idle
    description: Answers with the request it got
    image: funcboard.invalid/example/echo

  geocode:
    description: Turns a city into coordinates
    image: funcboard.invalid/example/geocode
    env-secrets: [maps]
    scale: { max: 5, target: 1 }
    annotations:
      autoscaling.knative.dev/window: 10s

  order-events:
    description: Accepts order events
    image: funcboard.invalid/example/order-events
    visibility: cluster-local
    schedule:
      - cron: "* * * * *"
    subscribe:
      - filter: { type: shop.order.paid }
        retries: 3

  greeter:
    <<: *idle
    description: Greets whoever is named
    source: functions/greeter

  word-count:
    <<: *idle
    description: Counts the words of a text
    source: functions/word-count
