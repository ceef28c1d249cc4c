apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: nested-manager-leader-election
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  # The syncer's leases say which shards take new tenants.
  verbs: [get, list, create, update]
- apiGroups: ["", events.k8s.io]
  resources: [events]
  verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: nested-manager-leader-election
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: nested-manager-leader-election
subjects:
- {kind: ServiceAccount, name: nested-manager, namespace: nested-system}
