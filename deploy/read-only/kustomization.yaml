# Nobody invokes or changes anything, and the service account could not if it tried.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
patches:
  - target:
      kind: Deployment
      name: funcboard
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --read-only
