# Members invoke and change functions, as their roles allow.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
  - edit.yaml
