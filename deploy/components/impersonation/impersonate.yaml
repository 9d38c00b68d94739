# RBAC cannot match names by prefix. List your users under resourceNames if you can: without that, whoever holds the
# service account's token can act as any user of the cluster.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: funcboard-impersonate
rules:
  - apiGroups: [""]
    resources: [users]
    verbs: [impersonate]
  # Three for each project. With groups_claim, users' own groups are sent too, and must be allowed here.
  - apiGroups: [""]
    resources: [groups]
    verbs: [impersonate]
    resourceNames:
      - funcboard:acme/shop:reporter
      - funcboard:acme/shop:developer
      - funcboard:acme/shop:maintainer
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: funcboard-impersonate
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: funcboard-impersonate
subjects:
  - kind: ServiceAccount
    name: funcboard
    namespace: funcboard
