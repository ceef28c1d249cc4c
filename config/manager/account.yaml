apiVersion: v1
kind: ServiceAccount
metadata:
  name: nested-manager
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: nested-system-manager
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: nested-system-manager
subjects:
- {kind: ServiceAccount, name: nested-manager, namespace: nested-system}
