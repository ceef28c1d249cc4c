apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: nested-syncer-leader-election
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: nested-syncer-leader-election
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: nested-syncer-leader-election
subjects:
- {kind: ServiceAccount, name: nested-syncer, namespace: nested-system}
