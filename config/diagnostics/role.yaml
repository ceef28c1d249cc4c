# Each program asks the super cluster whether a caller may read its metrics and profiles.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nested-system-diagnostics
rules:
- apiGroups: [authentication.k8s.io]
  resources: [tokenreviews]
  verbs: [create]
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: nested-system-diagnostics
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: nested-system-diagnostics
subjects:
- {kind: ServiceAccount, name: nested-manager, namespace: nested-system}
- {kind: ServiceAccount, name: nested-syncer, namespace: nested-system}
- {kind: ServiceAccount, name: nested-vn-agent, namespace: nested-system}
- {kind: ServiceAccount, name: nested-cell-node, namespace: nested-system}
---
# Bind this to whatever scrapes the programs.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nested-system-metrics-reader
rules:
- nonResourceURLs: [/metrics]
  verbs: [get]
