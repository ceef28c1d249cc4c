apiVersion: v1
kind: ServiceAccount
metadata:
  name: nested-syncer
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: nested-system-syncer
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: nested-system-syncer
subjects:
- {kind: ServiceAccount, name: nested-syncer, namespace: nested-system}
