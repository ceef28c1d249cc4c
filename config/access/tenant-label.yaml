# Without this, whoever may create or label a namespace could pass its pods off as a tenant's, and so get round pods.yaml.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: nested-system-access-tenant-label
spec:
  failurePolicy: Fail
  matchConstraints:
    objectSelector:
      matchExpressions: [{key: nested.cluster.x-k8s.io/tenant, operator: Exists}]
    resourceRules:
    - {operations: [CREATE, UPDATE], apiGroups: [""], apiVersions: [v1], resources: [namespaces, namespaces/status, namespaces/finalize]}
  validations:
  - expression: >-
      oldObject != null &&
      object.metadata.?labels[?'nested.cluster.x-k8s.io/tenant'] == oldObject.metadata.?labels[?'nested.cluster.x-k8s.io/tenant'] ||
      authorizer.group('').resource('pods').check('create').allowed()
    reason: Forbidden
    message: the label nested.cluster.x-k8s.io/tenant needs the right to create pods in every namespace
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: nested-system-access-tenant-label
spec:
  policyName: nested-system-access-tenant-label
  validationActions: [Deny]
