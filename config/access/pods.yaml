# All rules for the pods that are no tenant's. An API server converts a pod anew for each policy that matches its namespace,
# before it looks at any matchCondition. These rules are therefore one policy, and no other may match such pods.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: nested-system-access-pods
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchExpressions: [{key: nested.cluster.x-k8s.io/tenant, operator: DoesNotExist}]
    resourceRules:
    - operations: [CREATE, UPDATE, DELETE]
      apiGroups: [""]
      apiVersions: [v1]
      resources: [pods, pods/status, pods/resize, pods/ephemeralcontainers]
  matchConditions:
  # The cell node gives no VM to a pod that only tolerates every taint.
  - name: by-the-provider-or-for-a-cell
    expression: >-
      request.userInfo.username.matches('^system:serviceaccount:[^:]+:nested-(syncer|cell-node)$') ||
      object != null && request.?subResource.orValue('') == '' && (
      object.metadata.?annotations[?'nested.cluster.x-k8s.io/cell-class'].hasValue() || object.spec.?nodeName.orValue('') == 'nested-cells' ||
      object.spec.?tolerations.orValue([]).exists(t, t.?key.orValue('') == 'nested.cluster.x-k8s.io/cell-node'))
  variables:
  - name: class
    expression: >-
      [object.metadata.?annotations[?'nested.cluster.x-k8s.io/cell-class'].orValue('')].map(name, name == '' ? 'default' : string(name))[0]
  - name: unchanged
    expression: >-
      object == null || request.?subResource.orValue('') != '' || oldObject != null &&
      object.metadata.?annotations[?'nested.cluster.x-k8s.io/cell-class'] == oldObject.metadata.?annotations[?'nested.cluster.x-k8s.io/cell-class'] &&
      ['', 'nested.cluster.x-k8s.io/cell-node'].all(key, object.spec.?tolerations.orValue([]).exists(t, t.?key.orValue('') == key) ==
      oldObject.spec.?tolerations.orValue([]).exists(t, t.?key.orValue('') == key))
  validations:
  - expression: "!request.userInfo.username.matches('^system:serviceaccount:[^:]+:nested-syncer$')"
    reason: Forbidden
    message: the syncer may write only in tenants' namespaces
  - expression: >-
      !request.userInfo.username.matches('^system:serviceaccount:[^:]+:nested-cell-node$') || oldObject != null && (
      oldObject.spec.?nodeName.orValue('') == 'nested-cells' ||
      request.userInfo.username == 'system:serviceaccount:' + request.namespace + ':' + oldObject.spec.?serviceAccountName.orValue(''))
    reason: Forbidden
    message: the cell node may change only its own pods and those of its node
  # A CellClass launches VMs in someone's cloud account. A tenant's pods get the classes that its profile allows. For any other
  # pod, its creator or its ServiceAccount must have the right, as a Deployment's pods are created by a controller.
  - expression: >-
      variables.unchanged ||
      authorizer.group('infrastructure.cluster.x-k8s.io').resource('cellclasses').namespace(request.namespace).name(variables.class).check('use').allowed() ||
      authorizer.serviceAccount(request.namespace, object.spec.?serviceAccountName.orValue('default'))
      .group('infrastructure.cluster.x-k8s.io').resource('cellclasses').namespace(request.namespace).name(variables.class).check('use').allowed()
    reason: Forbidden
    messageExpression: >-
      'the pod\'s creator or its ServiceAccount needs the right to use the CellClass "' + variables.class + '" in this namespace'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: nested-system-access-pods
spec:
  policyName: nested-system-access-pods
  validationActions: [Deny]
