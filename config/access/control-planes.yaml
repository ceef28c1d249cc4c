# The manager makes a control plane's pods, Services and routes from these fields.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: nested-system-access-control-planes
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - operations: [CREATE, UPDATE]
      apiGroups: [controlplane.cluster.x-k8s.io]
      apiVersions: ["*"]
      resources: [nestedcontrolplanes, nestedcontrolplanetemplates, tenantpools]
  matchConditions:
  - name: may-not-escalate
    expression: "!authorizer.group('infrastructure.cluster.x-k8s.io').resource('tenantprofiles').check('escalate').allowed()"
  variables:
  - name: specs
    expression: >-
      [dyn(oldObject), dyn(object)].map(o, o == null ? dyn({}) :
      (o.kind == 'NestedControlPlane' ? o.?spec : o.?spec.?template.?spec).orValue({}))
  - {name: old, expression: "dyn(variables.specs[0])"}
  - {name: now, expression: "dyn(variables.specs[1])"}
  # Every other field of these parts shapes a pod or is mounted in one, and so does a new field until it is listed here.
  - name: harmless
    expression: >-
      ['etcd.replicas', 'etcd.storage', 'etcd.quotaMiB', 'etcd.recoverAt', 'etcd.external', 'backup.schedule', 'backup.keep',
      'restore.backupName', 'restore.copy', 'restore.requestedAt']
  - name: podFields
    expression: >-
      ['etcd', 'apiServer', 'controllerManager', 'scheduler', 'images', 'backup', 'restore'].filter(part, part in variables.now).map(part,
      variables.now[part].filter(field, !(part + '.' + field in variables.harmless) && (field == 'placement' ?
      variables.now[part][field].exists(key, key != 'spread' && variables.now[part][field][?key] != variables.old[?part][?field][?key]) :
      variables.now[part][field] != {} && variables.now[part][field] != [] && variables.now[part][?field] != variables.old[?part][?field]))
      .map(field, 'spec.' + part + '.' + field).join(', ')).filter(names, names != '')
  validations:
  - expression: >-
      size(variables.podFields) == 0 || authorizer.group('').resource('pods').namespace(request.namespace).check('create').allowed()
    reason: Forbidden
    messageExpression: "variables.podFields.join(', ') + ' needs the right to create pods in this namespace'"
  # The API server's network policy is opened to such an issuer, and the tenant can have its API server dial anything.
  - expression: >-
      !variables.now.?oidc.hasValue() || variables.now.?oidc.?issuerURL == variables.old.?oidc.?issuerURL ||
      variables.now.oidc.issuerURL.matches('^https://([-a-zA-Z0-9]+[.])*[a-zA-Z][-a-zA-Z0-9]*(:[0-9]+)?(/|$)') &&
      !variables.now.oidc.issuerURL.matches('^https://[^/]*[.]svc([.:/]|$)') ||
      authorizer.group('').resource('pods').namespace(request.namespace).check('create').allowed()
    reason: Forbidden
    message: spec.oidc.issuerURL needs the right to create pods in this namespace when its host is an IP address or a Service
  - expression: >-
      !variables.now.?etcd.?external.hasValue() || variables.now.?etcd.?external == variables.old.?etcd.?external ||
      authorizer.group('controlplane.cluster.x-k8s.io').resource('externaletcds').namespace(request.namespace)
      .name(variables.now.etcd.external.secretName).check('use').allowed()
    reason: Forbidden
    messageExpression: >-
      'spec.etcd.external needs the right to use "' + string(variables.now.etcd.external.secretName) +
      '" of externaletcds.controlplane.cluster.x-k8s.io in this namespace'
  - expression: >-
      !variables.now.?restore.?backupName.hasValue() || variables.now.?restore == variables.old.?restore ||
      authorizer.group('controlplane.cluster.x-k8s.io').resource('nestedbackups').namespace(request.namespace)
      .name(variables.now.restore.backupName).check('get').allowed()
    reason: Forbidden
    message: spec.restore.backupName needs the right to get that NestedBackup
  # clusters.yaml has the same three for the variable expose.
  - expression: >-
      ['annotations', 'className'].all(field, !variables.now.?expose.?loadBalancer[?field].hasValue() ||
      variables.now.?expose.?loadBalancer[?field] == variables.old.?expose.?loadBalancer[?field]) ||
      authorizer.group('').resource('services').namespace(request.namespace).check('create').allowed()
    reason: Forbidden
    message: the annotations and className of spec.expose.loadBalancer need the right to create Services in this namespace
  - expression: >-
      !variables.now.?expose.?ingress.hasValue() || variables.now.?expose.?ingress == variables.old.?expose.?ingress ||
      authorizer.group('networking.k8s.io').resource('ingresses').namespace(request.namespace).check('create').allowed()
    reason: Forbidden
    message: spec.expose.ingress needs the right to create Ingresses in this namespace
  - expression: >-
      !variables.now.?expose.?gateway.hasValue() || variables.now.?expose.?gateway == variables.old.?expose.?gateway ||
      authorizer.group('gateway.networking.k8s.io').resource('tlsroutes').namespace(request.namespace).check('create').allowed()
    reason: Forbidden
    message: spec.expose.gateway needs the right to create TLSRoutes in this namespace
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: nested-system-access-control-planes
spec:
  policyName: nested-system-access-control-planes
  validationActions: [Deny]
