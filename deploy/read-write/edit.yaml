apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: funcboard-edit
rules:
  # patch is also the right to invoke, and to publish.
  - apiGroups: [serving.knative.dev]
    resources: [services]
    verbs: [create, update, patch, delete]
  - apiGroups: [serving.knative.dev]
    resources: [revisions]
    verbs: [delete]
  # For secret variables. The answer to a patch holds the Secret, so leave this rule out if nobody sets them here.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create, patch]
  # Triggers
  - apiGroups: [serving.knative.dev]
    resources: [domainmappings]
    verbs: [get, create, delete]
  - apiGroups: [sources.knative.dev]
    resources: [pingsources]
    verbs: [get, create, update, delete]
  - apiGroups: [eventing.knative.dev]
    resources: [triggers]
    verbs: [get, create, update, delete]
  - apiGroups: [eventing.knative.dev]
    resources: [brokers]
    verbs: [get, create]
  - apiGroups: [gateway.networking.k8s.io]
    resources: [httproutes]
    verbs: [get, create, update, delete]
---
# One for each namespace in team.toml.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: funcboard-edit
  namespace: shop
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: funcboard-edit
subjects:
  - kind: ServiceAccount
    name: funcboard
    namespace: funcboard
