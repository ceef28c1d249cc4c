apiVersion: v1
kind: ServiceAccount
metadata:
  name: nested-cell-node
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: nested-system-cell-node
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: nested-system-cell-node
subjects:
- {kind: ServiceAccount, name: nested-cell-node, namespace: nested-system}
