apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: funcboard-build
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, delete]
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
