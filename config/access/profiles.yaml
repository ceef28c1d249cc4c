# A profile says what a tenant may do on the super cluster's nodes.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: nested-system-access-profiles
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - operations: [CREATE, UPDATE]
      apiGroups: [infrastructure.cluster.x-k8s.io]
      apiVersions: ["*"]
      resources: [nestedclusters, nestedclustertemplates]
    - operations: [CREATE, UPDATE]
      apiGroups: [controlplane.cluster.x-k8s.io]
      apiVersions: ["*"]
      resources: [tenantpools, tenantclaims]
  matchConditions:
  - name: may-not-escalate
    expression: "!authorizer.group('infrastructure.cluster.x-k8s.io').resource('tenantprofiles').check('escalate').allowed()"
  variables:
  # The old profile, and the new one.
  - name: profiles
    expression: >-
      [dyn(oldObject), dyn(object)].map(o, o == null ? 'default' :
      (o.kind in ['NestedCluster', 'TenantClaim'] ? o.?spec : o.?spec.?template.?spec).?profile.orValue('default'))
  validations:
  - expression: >-
      variables.profiles[1] == 'default' || variables.profiles[1] == variables.profiles[0] ||
      authorizer.group('infrastructure.cluster.x-k8s.io').resource('tenantprofiles').namespace(request.namespace)
      .name(variables.profiles[1]).check('use').allowed()
    reason: Forbidden
    messageExpression: >-
      'spec.profile needs the right to use the TenantProfile "' + string(variables.profiles[1]) + '" in this namespace'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: nested-system-access-profiles
spec:
  policyName: nested-system-access-profiles
  validationActions: [Deny]
