# RBAC cannot grant a right in the namespaces that have a label. These take back what the role gives beyond them.
# The rule for pods is in ../access/pods.yaml.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: nested-system-syncer-objects
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchExpressions: [{key: nested.cluster.x-k8s.io/tenant, operator: DoesNotExist}]
    resourceRules:
    - operations: [CREATE, UPDATE, DELETE]
      apiGroups: ["", apps, networking.k8s.io, discovery.k8s.io, policy]
      apiVersions: ["*"]
      resources: [configmaps, secrets, services, serviceaccounts, persistentvolumeclaims, deployments, ingresses, networkpolicies,
        endpointslices, poddisruptionbudgets]
  matchConditions:
  - name: syncer
    expression: request.userInfo.username.matches('^system:serviceaccount:[^:]+:nested-syncer$')
  validations:
  - expression: "false"
    reason: Forbidden
    message: the syncer may write only in tenants' namespaces
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: nested-system-syncer-objects
spec:
  policyName: nested-system-syncer-objects
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: nested-system-syncer-namespaces
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {operations: [CREATE, UPDATE, DELETE], apiGroups: [""], apiVersions: [v1], resources: [namespaces]}
  matchConditions:
  - name: syncer
    expression: request.userInfo.username.matches('^system:serviceaccount:[^:]+:nested-syncer$')
  validations:
  - expression: >-
      (oldObject == null ? object : oldObject).metadata.?labels[?'nested.cluster.x-k8s.io/tenant'].hasValue()
    reason: Forbidden
    message: the syncer may write only tenants' namespaces
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: nested-system-syncer-namespaces
spec:
  policyName: nested-system-syncer-namespaces
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: nested-system-syncer-volumes
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {operations: [UPDATE], apiGroups: [""], apiVersions: [v1], resources: [persistentvolumes]}
  matchConditions:
  - name: syncer
    expression: request.userInfo.username.matches('^system:serviceaccount:[^:]+:nested-syncer$')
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
    message: the syncer may change only tenants' volumes, and give them only to tenants' claims
  - expression: >-
      object.spec.?accessModes == oldObject.spec.?accessModes && dyn(object.spec).?capacity == dyn(oldObject.spec).?capacity &&
      object.spec.?mountOptions == oldObject.spec.?mountOptions && object.spec.?nodeAffinity == oldObject.spec.?nodeAffinity &&
      object.spec.?storageClassName == oldObject.spec.?storageClassName
    reason: Forbidden
    message: the syncer may change only a volume's metadata, claimRef and reclaim policy
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: nested-system-syncer-volumes
spec:
  policyName: nested-system-syncer-volumes
  validationActions: [Deny]
