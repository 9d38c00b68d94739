# Validates every commit, and deploys review apps, staging and production with Funcboard.
#
# Set FUNCBOARD_IMAGE, in the project's CI/CD variables, to where you pushed Funcboard's own image. Tell the
# environments apart in funcboard.toml, or with a KUBECONFIG and KUBE_NAMESPACE scoped to each. Until you do, they
# share one namespace: the first to deploy has it, and the others are refused.
stages: [test, deploy]

.funcboard:
  image:
    name: $FUNCBOARD_IMAGE
    entrypoint: [""]

.deploy:
  extends: .funcboard
  stage: deploy
  resource_group: $CI_ENVIRONMENT_NAME
  script: funcboard deploy

validate:
  extends: .funcboard
  stage: test
  script: funcboard validate

review:
  extends: .deploy
  environment:
    name: review/$CI_COMMIT_REF_SLUG
    on_stop: stop-review
    auto_stop_in: 1 week
  rules:
    - if: $CI_COMMIT_BRANCH && $CI_COMMIT_BRANCH != $CI_DEFAULT_BRANCH

stop-review:
  extends: .deploy
  script: funcboard delete
  environment:
    name: review/$CI_COMMIT_REF_SLUG
    action: stop
  rules:
    - if: $CI_COMMIT_BRANCH && $CI_COMMIT_BRANCH != $CI_DEFAULT_BRANCH
      when: manual
      allow_failure: true

staging:
  extends: .deploy
  environment: staging
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH

production:
  extends: .deploy
  environment: production
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      when: manual
