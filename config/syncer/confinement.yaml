# RBAC cannot grant a right in the namespaces that have a label. These take back what the role gives beyond them.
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
      resources: [pods, pods/status, pods/resize, pods/ephemeralcontainers, configmaps, secrets, services, serviceaccounts,
        persistentvolumeclaims, deployments, ingresses, networkpolicies, endpointslices, poddisruptionbudgets]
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
