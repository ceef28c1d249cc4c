# What a cluster needs in order to be a Target. Nothing of the provider's runs there.
apiVersion: v1
kind: Namespace
metadata:
  name: nested-target
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: nested
  namespace: nested-target
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nested-target
rules:
# What is copied to the target.
- apiGroups: [""]
  resources: [pods, namespaces, configmaps, secrets, services, persistentvolumeclaims]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [""]
  resources: [secrets]
  verbs: [update]
- apiGroups: [""]
  resources: [pods/status, pods/resize, pods/ephemeralcontainers]
  verbs: [patch]
- apiGroups: [""]
  resources: [serviceaccounts]
  verbs: [get, list, watch, create, patch]
- apiGroups: [apps]
  resources: [deployments]
  verbs: [get, list, watch, create, patch]
- apiGroups: [networking.k8s.io]
  resources: [ingresses, networkpolicies]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [discovery.k8s.io]
  resources: [endpointslices]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [get, list, watch, create, patch, delete]
# Volumes can be retained, and bound again.
- apiGroups: [""]
  resources: [persistentvolumes]
  verbs: [get, list, watch, patch]
# What comes up.
- apiGroups: [""]
  resources: [nodes]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [events]
  verbs: [list, watch]
- apiGroups: [networking.k8s.io]
  resources: [ingressclasses]
  verbs: [list, watch]
- apiGroups: [networking.k8s.io]
  resources: [servicecidrs]
  verbs: [list]
- apiGroups: [scheduling.k8s.io]
  resources: [priorityclasses]
  verbs: [list, watch]
- apiGroups: [storage.k8s.io]
  resources: [storageclasses]
  verbs: [list, watch]
- apiGroups: [node.k8s.io]
  resources: [runtimeclasses]
  verbs: [list, watch]
# Logs, exec and metrics.
- apiGroups: [""]
  resources: [pods/log]
  verbs: [get]
- apiGroups: [""]
  resources: [pods/exec, pods/attach, pods/portforward]
  verbs: [get, create]
- apiGroups: [metrics.k8s.io]
  resources: [pods, nodes]
  verbs: [list]
---
# Kubelets are shown this account's token and never the provider's, so that a node gains only statistics by it.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: nested-kubelet-stats
  namespace: nested-target
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nested-target-kubelet-stats
rules:
- apiGroups: [""]
  resources: [nodes/stats, nodes/metrics]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: nested-target-kubelet-stats
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: nested-target-kubelet-stats}
subjects:
- {kind: ServiceAccount, name: nested-kubelet-stats, namespace: nested-target}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: renew-token
  namespace: nested-target
rules:
- apiGroups: [""]
  resources: [serviceaccounts/token]
  resourceNames: [nested, nested-kubelet-stats]
  verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: renew-token
  namespace: nested-target
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: renew-token}
subjects:
- {kind: ServiceAccount, name: nested, namespace: nested-target}
---
# RBAC cannot grant a right in the namespaces that have a label. These take back what the role gives beyond them. A dry
# run of a Service shows whether externalIPs are accepted.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: nested-target-objects
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchExpressions: [{key: nested.cluster.x-k8s.io/tenant, operator: DoesNotExist}]
    resourceRules:
    - operations: [CREATE, UPDATE, DELETE, CONNECT]
      apiGroups: ["", apps, networking.k8s.io, discovery.k8s.io, policy]
      apiVersions: ["*"]
      resources: [pods, pods/status, pods/resize, pods/ephemeralcontainers, pods/exec, pods/attach, pods/portforward, configmaps,
        secrets, services, serviceaccounts, persistentvolumeclaims, deployments, ingresses, networkpolicies, endpointslices,
        poddisruptionbudgets]
  matchConditions:
  - name: provider
    expression: request.userInfo.username == 'system:serviceaccount:nested-target:nested'
  validations:
  - expression: request.resource.resource == 'services' && request.dryRun
    reason: Forbidden
    message: the provider may write and enter only in tenants' namespaces
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: nested-target-objects
spec:
  policyName: nested-target-objects
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: nested-target-namespaces
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {operations: [CREATE, UPDATE, DELETE], apiGroups: [""], apiVersions: [v1], resources: [namespaces]}
  matchConditions:
  - name: provider
    expression: request.userInfo.username == 'system:serviceaccount:nested-target:nested'
  validations:
  - expression: >-
      (oldObject == null ? object : oldObject).metadata.?labels[?'nested.cluster.x-k8s.io/shard'].orValue('') == 'remote'
    reason: Forbidden
    message: the provider may write only its tenants' namespaces
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: nested-target-namespaces
spec:
  policyName: nested-target-namespaces
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: nested-target-volumes
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {operations: [UPDATE], apiGroups: [""], apiVersions: [v1], resources: [persistentvolumes]}
  matchConditions:
  - name: provider
    expression: request.userInfo.username == 'system:serviceaccount:nested-target:nested'
  variables:
  # A policy cannot look up a claim's namespace, which may be gone. A tenant's is known by the digest that ends its name.
  - name: inTenant
    expression: "[oldObject, object].map(volume, volume.spec.?claimRef.?namespace.orValue('').matches('-[a-z2-7]{16}$'))"
  - name: labelled
    expression: >-
      oldObject.metadata.?labels.orValue({}).exists(key, key in ['nested.cluster.x-k8s.io/tenant', 'nested.cluster.x-k8s.io/retained-for'])
  validations:
  - expression: (variables.inTenant[0] || variables.labelled) && (variables.inTenant[1] || object.spec.?claimRef == oldObject.spec.?claimRef)
    reason: Forbidden
    message: the provider may change only tenants' volumes, and give them only to tenants' claims
  - expression: >-
      object.spec.?accessModes == oldObject.spec.?accessModes && dyn(object.spec).?capacity == dyn(oldObject.spec).?capacity &&
      object.spec.?mountOptions == oldObject.spec.?mountOptions && object.spec.?nodeAffinity == oldObject.spec.?nodeAffinity &&
      object.spec.?storageClassName == oldObject.spec.?storageClassName
    reason: Forbidden
    message: the provider may change only a volume's metadata, claimRef and reclaim policy
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: nested-target-volumes
spec:
  policyName: nested-target-volumes
  validationActions: [Deny]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: nested-target
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: nested-target}
subjects:
- {kind: ServiceAccount, name: nested, namespace: nested-target}
