# Validates every commit, and deploys review apps, staging and production with Funcboard.
#
# Set these in the project's CI/CD variables:
#   FUNCBOARD_IMAGE  where you pushed Funcboard's own image
#   KUBE_CONTEXT     with GitLab's agent for Kubernetes, PROJECT/PATH:AGENT; or else KUBECONFIG, as a file
# Either may be scoped to an environment. serverless.yml gives each environment its own namespace.
stages: [test, deploy]

.funcboard:
  image:
    name: $FUNCBOARD_IMAGE
    entrypoint: [""]

.deploy:
  extends: .funcboard
  stage: deploy
  resource_group: $CI_ENVIRONMENT_NAME
  script: funcboard deploy --dotenv deploy.env
  artifacts:
    reports:
      dotenv: deploy.env

validate:
  extends: .funcboard
  stage: test
  script: funcboard validate

review:
  extends: .deploy
  environment:
    name: review/$CI_COMMIT_REF_SLUG
    url: $FUNCBOARD_URL
    on_stop: stop-review
    auto_stop_in: 1 week
  rules:
    - if: $CI_COMMIT_BRANCH && $CI_COMMIT_BRANCH != $CI_DEFAULT_BRANCH

stop-review:
  extends: .funcboard
  stage: deploy
  resource_group: $CI_ENVIRONMENT_NAME
  script: funcboard delete
  needs: []
  variables:
    # A shallow fetch asks for the branch, which is gone once it has been merged.
    GIT_DEPTH: "0"
  environment:
    name: review/$CI_COMMIT_REF_SLUG
    action: stop
  rules:
    - if: $CI_COMMIT_BRANCH && $CI_COMMIT_BRANCH != $CI_DEFAULT_BRANCH
      when: manual
      # Without this, a branch's pipeline would wait for the job, and never pass.
      allow_failure: true

staging:
  extends: .deploy
  environment:
    name: staging
    url: $FUNCBOARD_URL
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH

production:
  extends: .deploy
  environment:
    name: production
    url: $FUNCBOARD_URL
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      when: manual
