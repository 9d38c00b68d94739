# What read-only and read-write share. docs/team.md says what to change.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - gateway.yaml
  - view.yaml
images:
  # Build it from the Dockerfile at the root of the repository.
  - name: funcboard
    newName: registry.example.com/platform/funcboard
    newTag: 0.1.0
configMapGenerator:
  - name: funcboard
    namespace: funcboard
    files:
      - team.toml
