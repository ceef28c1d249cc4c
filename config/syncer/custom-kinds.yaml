apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nested-system-syncer-definitions
rules:
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: nested-system-syncer-definitions
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: nested-system-syncer-definitions
subjects:
- {kind: ServiceAccount, name: nested-syncer, namespace: nested-system}
---
# The super cluster's admin adds the rights to each custom kind with a ClusterRole that has this label.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nested-system-syncer-custom-kinds
aggregationRule:
  clusterRoleSelectors:
  - matchLabels:
      nested.cluster.x-k8s.io/aggregate-to-syncer: "true"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: nested-system-syncer-custom-kinds
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: nested-system-syncer-custom-kinds
subjects:
- {kind: ServiceAccount, name: nested-syncer, namespace: nested-system}
