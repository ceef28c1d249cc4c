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
    - {operations: [DELETE], apiGroups: [controlplane.cluster.x-k8s.io], apiVersions: ["*"], resources: [nestedcontrolplanes, tenantclaims]}
  validations:
  # The deletion of a namespace cannot be taken back either, and would only hang.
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
---
# The same for a protected tenant's namespace. The policy is evaluated once for each control plane in it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: nested-system-namespace-protection
spec:
  # It cannot be evaluated without our CRD, and Fail would then keep every namespace of the cluster from being deleted.
  failurePolicy: Ignore
  paramKind: {apiVersion: controlplane.cluster.x-k8s.io/v1alpha1, kind: NestedControlPlane}
  matchConstraints:
    resourceRules:
    - {operations: [DELETE], apiGroups: [""], apiVersions: [v1], resources: [namespaces]}
  validations:
  - expression: >-
      params == null || has(oldObject.metadata.deletionTimestamp) || !params.?spec.?lifetime.?deletionProtection.orValue(false)
    reason: Forbidden
    messageExpression: >-
      'the namespace has a protected tenant: first set spec.lifetime.deletionProtection of the NestedControlPlane ' +
      params.metadata.name + ' to false'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: nested-system-namespace-protection
spec:
  policyName: nested-system-namespace-protection
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
  validationActions: [Deny]
---
# The provider's namespace has the only copy of a deleted tenant's keys. The policy is evaluated once for each record.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: nested-system-kept-keys
spec:
  # As above, it cannot be evaluated without our CRD.
  failurePolicy: Ignore
  paramKind: {apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1, kind: DeletedTenantRecord}
  matchConstraints:
    resourceRules:
    - {operations: [DELETE], apiGroups: [""], apiVersions: [v1], resources: [namespaces]}
  validations:
  - expression: >-
      params == null || has(oldObject.metadata.deletionTimestamp) || params.?status.?purging.orValue(false) ||
      params.metadata.?labels[?'nested.cluster.x-k8s.io/keys-in'].orValue('') != oldObject.metadata.name
    reason: Forbidden
    message: >-
      the namespace holds the keys of deleted tenants, without which their data cannot be read: first undelete or purge
      those that 'kubectl nested list --deleted -A' shows
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: nested-system-kept-keys
spec:
  policyName: nested-system-kept-keys
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
  validationActions: [Deny]
---
# A part that is deleted alone stays in use until its Cluster is deleted. It is not refused, as `kubectl delete -f` deletes
# the three objects in any order. With foreground deletion, though, the garbage collector would take a control plane's keys
# and pods at once. It asks for that itself only once the Cluster is being deleted.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: nested-system-foreground-deletion
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {operations: [DELETE], apiGroups: [controlplane.cluster.x-k8s.io], apiVersions: ["*"], resources: [nestedcontrolplanes]}
  matchConditions:
  - name: foreground
    expression: dyn(request.options).?propagationPolicy.orValue('') == 'Foreground'
  validations:
  - expression: >-
      request.userInfo.username in ['system:serviceaccount:kube-system:generic-garbage-collector', 'system:kube-controller-manager'] ||
      !oldObject.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'Cluster') ||
      oldObject.metadata.?annotations[?'nested.cluster.x-k8s.io/recorded'].hasValue()
    reason: Forbidden
    message: "foreground deletion would take the keys of a tenant that lives on: delete its Cluster"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: nested-system-foreground-deletion
spec:
  policyName: nested-system-foreground-deletion
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: nested-system-deleted-alone
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
    - {operations: [DELETE], apiGroups: [infrastructure.cluster.x-k8s.io], apiVersions: ["*"], resources: [nestedclusters]}
    - {operations: [DELETE], apiGroups: [controlplane.cluster.x-k8s.io], apiVersions: ["*"], resources: [nestedcontrolplanes]}
  validations:
  - expression: >-
      request.userInfo.username.startsWith('system:') ||
      !('nested.cluster.x-k8s.io/retention' in oldObject.metadata.?finalizers.orValue([]))
    message: "only deleting the Cluster ends a tenant: until then this object stays, and the tenant runs on"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: nested-system-deleted-alone
spec:
  policyName: nested-system-deleted-alone
  validationActions: [Warn]
---
# The manager's decision on an id gives a tenant all that is marked with it, so it must not be forged.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: nested-system-tenant-id
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {operations: [UPDATE], apiGroups: [infrastructure.cluster.x-k8s.io], apiVersions: ["*"], resources: [nestedclusters/status]}
  validations:
  - expression: >-
      object.?status.?tenantIDClaim.?phase.orValue('') == oldObject.?status.?tenantIDClaim.?phase.orValue('') ||
      authorizer.group('infrastructure.cluster.x-k8s.io').resource('deletedtenantrecords').check('delete').allowed()
    reason: Forbidden
    message: only the manager decides status.tenantIDClaim
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: nested-system-tenant-id
spec:
  policyName: nested-system-tenant-id
  validationActions: [Deny]
