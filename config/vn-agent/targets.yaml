# The manager gathers the targets' kubeconfigs in one Secret, so that the vn-agent needs to read no other.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: nested-vn-agent-targets
rules:
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [nested-vn-agent-targets]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: nested-vn-agent-targets
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: nested-vn-agent-targets
subjects:
- {kind: ServiceAccount, name: nested-vn-agent, namespace: nested-system}
