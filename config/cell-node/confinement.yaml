# What the NodeRestriction plugin would do for a kubelet.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: nested-system-cell-node
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [nodes, serviceaccounts/token]}
    - {operations: [UPDATE], apiGroups: [infrastructure.cluster.x-k8s.io], apiVersions: ["*"], resources: [nestedclusters/status]}
    - {operations: [CREATE, UPDATE, DELETE], apiGroups: [discovery.k8s.io], apiVersions: [v1], resources: [endpointslices]}
  matchConditions:
  - name: cell-node
    expression: request.userInfo.username.matches('^system:serviceaccount:[^:]+:nested-cell-node$')
  validations:
  - expression: request.resource.resource != 'nodes' || object.metadata.name == 'nested-cells'
    reason: Forbidden
    message: the cell node may make only its own Node
  - expression: request.resource.resource != 'serviceaccounts' || dyn(object).spec.?boundObjectRef.?kind.orValue('') == 'Pod'
    reason: Forbidden
    message: the cell node may ask only for tokens that end with a pod
  - expression: >-
      request.resource.resource != 'nestedclusters' || [dyn(object).?status.orValue({})].all(now, [dyn(oldObject).?status.orValue({})].all(old,
      old.all(field, field in now) && now.all(field, field == 'cellCost' || field in old && old[field] == now[field])))
    reason: Forbidden
    message: the cell node may change only cellCost of a tenant's status
  - expression: >-
      request.resource.resource != 'endpointslices' || [dyn(object), dyn(oldObject)].all(slice, slice == null ||
      slice.metadata.?labels[?'endpointslice.kubernetes.io/managed-by'].orValue('') == 'cell-node.nested.cluster.x-k8s.io')
    reason: Forbidden
    message: the cell node may write only the EndpointSlices that it manages
  - expression: >-
      request.resource.resource != 'endpointslices' || object == null || object.metadata.name.contains('-cell-') &&
      size(dyn(object).endpoints) == 1 && (!has(dyn(object).ports) || dyn(object).ports == null ||
      dyn(object).ports.all(p, p.port >= 20000 && p.port <= 29999))
    reason: Forbidden
    message: an EndpointSlice of the cell node's may lead only to its own proxy ports
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: nested-system-cell-node
spec:
  policyName: nested-system-cell-node
  validationActions: [Deny]
---
# The rule for all other pods is in ../access/pods.yaml.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: nested-system-cell-node-tenant-pods
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchExpressions: [{key: nested.cluster.x-k8s.io/tenant, operator: Exists}]
    resourceRules:
    - {operations: [UPDATE, DELETE], apiGroups: [""], apiVersions: [v1], resources: [pods, pods/status]}
  matchConditions:
  - name: cell-node
    expression: request.userInfo.username.matches('^system:serviceaccount:[^:]+:nested-cell-node$')
  validations:
  - expression: oldObject.spec.?nodeName.orValue('') == 'nested-cells'
    reason: Forbidden
    message: the cell node may change only its own pods and those of its node
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: nested-system-cell-node-tenant-pods
spec:
  policyName: nested-system-cell-node-tenant-pods
  validationActions: [Deny]
