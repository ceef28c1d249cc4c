# An account that may read metrics and nothing else.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: nested-metrics
  namespace: nested-system
---
apiVersion: v1
kind: Secret
metadata:
  name: nested-metrics-token
  namespace: nested-system
  annotations:
    kubernetes.io/service-account.name: nested-metrics
type: kubernetes.io/service-account-token
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: nested-system-metrics-reader
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: nested-system-metrics-reader
subjects:
- {kind: ServiceAccount, name: nested-metrics, namespace: nested-system}
