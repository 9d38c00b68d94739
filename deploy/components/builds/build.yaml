apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: funcboard-build
rules:
  - apiGroups: [""]
    resources: [pods]
    # A build's failure is kept in an annotation of its pod.
    verbs: [create, patch, delete]
---
# One for each namespace in team.toml.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: funcboard-build
  namespace: shop
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: funcboard-build
subjects:
  - kind: ServiceAccount
    name: funcboard
    namespace: funcboard
