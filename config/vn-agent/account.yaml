apiVersion: v1
kind: ServiceAccount
metadata:
  name: nested-vn-agent
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: nested-system-vn-agent
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: nested-system-vn-agent
subjects:
- {kind: ServiceAccount, name: nested-vn-agent, namespace: nested-system}
