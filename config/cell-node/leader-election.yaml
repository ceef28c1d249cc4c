apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: nested-cell-node-leader-election
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, create, update]
- apiGroups: ["", events.k8s.io]
  resources: [events]
  verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: nested-cell-node-leader-election
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: nested-cell-node-leader-election
subjects:
- {kind: ServiceAccount, name: nested-cell-node, namespace: nested-system}
