# spec.lifetime.deletionProtection. A finalizer would come too late: a deletion that has begun cannot be taken back.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: nested-system-deletion-protection
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {operations: [DELETE], apiGroups: [cluster.x-k8s.io], apiVersions: ["*"], resources: [clusters]}
    - {operations: [DELETE], apiGroups: [infrastructure.cluster.x-k8s.io], apiVersions: ["*"], resources: [nestedclusters]}
    - {operations: [DELETE], apiGroups: [controlplane.cluster.x-k8s.io], apiVersions: ["*"], resources: [nestedcontrolplanes]}
  validations:
  # A namespace that is being deleted takes the volumes whatever we say, and would only hang.
  - expression: >-
      (namespaceObject != null && namespaceObject.status.phase == 'Terminating') ||
      !(oldObject.metadata.?annotations[?'nested.cluster.x-k8s.io/protected'].hasValue() ||
      dyn(oldObject).?spec.?lifetime.?deletionProtection.orValue(false))
    reason: Forbidden
    message: "the tenant is protected: first set spec.lifetime.deletionProtection of its NestedControlPlane to false"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: nested-system-deletion-protection
spec:
  policyName: nested-system-deletion-protection
  validationActions: [Deny]
