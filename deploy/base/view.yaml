# Bound only within namespaces, so it grants nothing across the cluster.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: funcboard-view
rules:
  - apiGroups: [serving.knative.dev]
    resources: [services, revisions]
    verbs: [get, list, watch]
  - apiGroups: [serving.knative.dev]
    resources: [configurations, routes]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [pods, events]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  # Triggers
  - apiGroups: [serving.knative.dev]
    resources: [domainmappings]
    verbs: [list]
  - apiGroups: [sources.knative.dev]
    resources: [pingsources, apiserversources, containersources, sinkbindings]
    verbs: [list]
  - apiGroups: [eventing.knative.dev]
    resources: [triggers, brokers]
    verbs: [list]
  - apiGroups: [messaging.knative.dev]
    resources: [subscriptions]
    verbs: [list]
  - apiGroups: [gateway.networking.k8s.io]
    resources: [httproutes]
    verbs: [list]
---
# One for each namespace in team.toml.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: funcboard-view
  namespace: shop
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: funcboard-view
subjects:
  - kind: ServiceAccount
    name: funcboard
    namespace: funcboard
