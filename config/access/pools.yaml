# The manager creates and deletes tenants for a pool and for a claim with its own rights, so their writers are checked in its
# place. profiles.yaml and control-planes.yaml check the settings.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: nested-system-access-pools
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {operations: [CREATE, UPDATE], apiGroups: [controlplane.cluster.x-k8s.io], apiVersions: ["*"], resources: [tenantpools]}
    - {operations: [CREATE, UPDATE, DELETE], apiGroups: [controlplane.cluster.x-k8s.io], apiVersions: ["*"], resources: [tenantclaims]}
    - {operations: [UPDATE], apiGroups: [controlplane.cluster.x-k8s.io], apiVersions: ["*"], resources: [tenantclaims/status]}
  variables:
  - {name: claim, expression: "request.resource.resource == 'tenantclaims'"}
  - name: creates
    expression: request.operation == 'CREATE' || !variables.claim && dyn(object).spec != dyn(oldObject).spec
  # A pool's template can give a way into the tenants that others will claim. A change of a claim's finalizers, owners or
  # status can delete a tenant, and so can a new claim that names one.
  - name: deletes
    expression: "variables.claim ? request.operation != 'CREATE' || dyn(object).?spec.?clusterName.hasValue() : variables.creates"
  validations:
  - expression: >-
      !variables.creates ||
      authorizer.group('cluster.x-k8s.io').resource('clusters').namespace(request.namespace).check('create').allowed()
    reason: Forbidden
    messageExpression: "'this ' + request.kind.kind + ' needs the right to create Clusters in this namespace'"
  # One expression can ask the authorizer only twice.
  - expression: >-
      !variables.creates ||
      authorizer.group('infrastructure.cluster.x-k8s.io').resource('nestedclusters').namespace(request.namespace).check('create').allowed() &&
      authorizer.group('controlplane.cluster.x-k8s.io').resource('nestedcontrolplanes').namespace(request.namespace).check('create').allowed()
    reason: Forbidden
    messageExpression: "'this ' + request.kind.kind + ' needs the right to create NestedClusters and NestedControlPlanes in this namespace'"
  - expression: >-
      !variables.deletes ||
      authorizer.group('cluster.x-k8s.io').resource('clusters').namespace(request.namespace).check('delete').allowed()
    reason: Forbidden
    messageExpression: "'this change of a ' + request.kind.kind + ' needs the right to delete Clusters in this namespace'"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: nested-system-access-pools
spec:
  policyName: nested-system-access-pools
  validationActions: [Deny]
---
# The manager hands out, and deletes, the tenants that have these labels and annotations. None counts without the label pool.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: nested-system-access-pool-labels
spec:
  failurePolicy: Fail
  matchConstraints:
    objectSelector:
      matchExpressions: [{key: nested.cluster.x-k8s.io/pool, operator: Exists}]
    resourceRules:
    - {operations: [CREATE, UPDATE], apiGroups: [cluster.x-k8s.io], apiVersions: [v1beta2], resources: [clusters]}
    - {operations: [CREATE, UPDATE], apiGroups: [infrastructure.cluster.x-k8s.io], apiVersions: ["*"], resources: [nestedclusters]}
    - {operations: [CREATE, UPDATE], apiGroups: [controlplane.cluster.x-k8s.io], apiVersions: ["*"], resources: [nestedcontrolplanes]}
  variables:
  # The old metadata, and the new.
  - name: metadata
    expression: >-
      [dyn(oldObject), dyn(object)].map(o,
      o != null && o.metadata.?labels[?'nested.cluster.x-k8s.io/pool'].orValue('') != '' ? o.metadata : dyn({}))
  - name: unclaimed
    expression: variables.metadata.map(m, m.?annotations[?'nested.cluster.x-k8s.io/unclaimed'].orValue(''))
  validations:
  - expression: >-
      [['labels', 'pool'], ['labels', 'claim'], ['annotations', 'claim-uid'], ['annotations', 'template-hash'], ['annotations', 'discarded']].all(key,
      variables.metadata[0][?key[0]][?('nested.cluster.x-k8s.io/' + key[1])] == variables.metadata[1][?key[0]][?('nested.cluster.x-k8s.io/' + key[1])]) ||
      authorizer.group('cluster.x-k8s.io').resource('clusters').namespace(request.namespace).check('delete').allowed()
    reason: Forbidden
    message: the labels and annotations of a pool's tenant need the right to delete Clusters in this namespace
  # No tenant goes back to a pool. Cluster API, which copies annotations from a Cluster's topology, lacks the verb.
  - expression: >-
      variables.unclaimed[1] == '' || variables.unclaimed[1] == variables.unclaimed[0] || request.operation == 'CREATE' &&
      authorizer.group('controlplane.cluster.x-k8s.io').resource('tenantpools').namespace(request.namespace).check('fill').allowed()
    reason: Forbidden
    message: only the manager adds a tenant to a pool, and only a new one
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: nested-system-access-pool-labels
spec:
  policyName: nested-system-access-pool-labels
  validationActions: [Deny]
---
# A claim's name is its tenant's. The policy is evaluated once for each claim in the Cluster's namespace.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: nested-system-access-claim-names
spec:
  # It cannot be evaluated without our CRD, and Fail would then refuse every provider's Clusters. Where a Cluster and a claim
  # do come to share a name, kubectl nested acts on neither.
  failurePolicy: Ignore
  paramKind: {apiVersion: controlplane.cluster.x-k8s.io/v1alpha1, kind: TenantClaim}
  matchConstraints:
    resourceRules:
    - {operations: [CREATE], apiGroups: [cluster.x-k8s.io], apiVersions: [v1beta2], resources: [clusters]}
  validations:
  - expression: params == null || params.metadata.name != object.metadata.name
    reason: Forbidden
    message: a TenantClaim has this name
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: nested-system-access-claim-names
spec:
  policyName: nested-system-access-claim-names
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
  validationActions: [Deny]
