# Goes with impersonate = true in team.toml.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - impersonate.yaml
