# Lets the page build a function from a Git address, in a pod beside it.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - build.yaml
