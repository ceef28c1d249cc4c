# Cluster API writes a tenant's objects from a Cluster with its own rights, so the Cluster's writer is checked in its place.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: nested-system-access-clusters
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {operations: [CREATE, UPDATE], apiGroups: [cluster.x-k8s.io], apiVersions: [v1beta2], resources: [clusters]}
  matchConditions:
  - name: may-not-escalate
    expression: "!authorizer.group('infrastructure.cluster.x-k8s.io').resource('tenantprofiles').check('escalate').allowed()"
  variables:
  - {name: old, expression: "oldObject == null ? dyn({}) : dyn(oldObject).?spec.orValue({})"}
  - {name: now, expression: "dyn(object).?spec.orValue({})"}
  # The old topology, and the new one. One with workers counts as empty: it is another provider's, as Cluster API makes
  # nothing for it from a class without workers, and cluster-classes.yaml keeps those out of our classes.
  - name: topologies
    expression: >-
      [variables.old, variables.now].map(spec,
      ['machineDeployments', 'machinePools'].exists(kind, size(spec.?topology.?workers[?kind].orValue([])) > 0) &&
      !['infrastructureRef', 'controlPlaneRef'].exists(ref, spec[?ref].?kind.orValue('').startsWith('Nested')) ?
      dyn({}) : dyn(spec.?topology.orValue({})))
  # The old variables, and the new ones.
  - name: values
    expression: variables.topologies.map(t, dyn(t.?variables.orValue([]) + t.?controlPlane.?variables.?overrides.orValue([])))
  - name: profiles
    expression: >-
      dyn(variables.values[1].filter(v, v.name == 'profile' && type(v.value) == string && v.value != 'default' &&
      !variables.values[0].exists(o, o.name == v.name && o.value == v.value)).map(v, v.value))
  - name: exposures
    expression: variables.values.map(values, dyn(values.filter(v, v.name == 'expose' && type(v.value) == map).map(v, v.value)))
  - name: newWays
    expression: >-
      ['loadBalancer', 'ingress', 'gateway'].filter(way, variables.exposures[1].exists(e, way in e &&
      (way != 'loadBalancer' || e.?loadBalancer.?annotations.hasValue() || e.?loadBalancer.?className.hasValue()) &&
      !variables.exposures[0].exists(o, o[?way] == e[?way])))
  validations:
  - expression: >-
      variables.profiles.all(name, authorizer.group('infrastructure.cluster.x-k8s.io').resource('tenantprofiles')
      .namespace(request.namespace).name(name).check('use').allowed())
    reason: Forbidden
    messageExpression: >-
      'the variable profile needs the right to use the TenantProfile "' + string(variables.profiles[0]) + '" in this namespace'
  - expression: >-
      !('loadBalancer' in variables.newWays) || authorizer.group('').resource('services').namespace(request.namespace).check('create').allowed()
    reason: Forbidden
    message: the annotations and className of the variable expose.loadBalancer need the right to create Services in this namespace
  - expression: >-
      !('ingress' in variables.newWays) ||
      authorizer.group('networking.k8s.io').resource('ingresses').namespace(request.namespace).check('create').allowed()
    reason: Forbidden
    message: the variable expose.ingress needs the right to create Ingresses in this namespace
  - expression: >-
      !('gateway' in variables.newWays) ||
      authorizer.group('gateway.networking.k8s.io').resource('tlsroutes').namespace(request.namespace).check('create').allowed()
    reason: Forbidden
    message: the variable expose.gateway needs the right to create TLSRoutes in this namespace
  # A class gives whoever uses it what its templates hold.
  - expression: >-
      variables.topologies[1].?classRef.?namespace.orValue(request.namespace) == request.namespace ||
      variables.topologies[1].?classRef == variables.topologies[0].?classRef ||
      authorizer.group('cluster.x-k8s.io').resource('clusterclasses').namespace(variables.now.topology.classRef.namespace)
      .name(variables.now.topology.classRef.name).check('use').allowed()
    reason: Forbidden
    message: spec.topology.classRef needs the right to use that ClusterClass, as it is in another namespace
  # Cluster API takes over what a Cluster names, and deletes it with the Cluster. An object of the Cluster's own name is made for it.
  - expression: >-
      [['infrastructureRef', 'NestedCluster'], ['controlPlaneRef', 'NestedControlPlane']].all(ref,
      variables.now[?ref[0]].?kind.orValue('') != ref[1] || variables.now[?ref[0]] == variables.old[?ref[0]] ||
      authorizer.group(variables.now[ref[0]].apiGroup).resource(ref[1].lowerAscii() + 's').namespace(request.namespace)
      .name(variables.now[ref[0]].name).check(variables.now[ref[0]].name == object.metadata.name ? 'create' : 'delete').allowed())
    reason: Forbidden
    message: >-
      naming a NestedCluster or a NestedControlPlane needs the right to create it, or to delete it if its name is not the Cluster's
  # It does so for an object of any kind, such as a backup or the template of a class.
  - expression: >-
      [['infrastructureRef', 'NestedCluster'], ['controlPlaneRef', 'NestedControlPlane']].all(ref,
      variables.now[?ref[0]].?kind.orValue(ref[1]) == ref[1] || variables.now[?ref[0]] == variables.old[?ref[0]] ||
      !variables.now[ref[0]].kind.matches('^(Nested.*|DeletedTenant.*|TenantProfile|TenantPool|TenantClaim|Target|Cell|CellClass)$'))
    reason: Forbidden
    message: of this provider's kinds, spec.infrastructureRef can name only a NestedCluster, and spec.controlPlaneRef only a NestedControlPlane
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: nested-system-access-clusters
spec:
  policyName: nested-system-access-clusters
  validationActions: [Deny]
---
# This binds Cluster API too, which would give an object to a second Cluster whose class or reference has the object's name.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: nested-system-access-owners
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {operations: [UPDATE], apiGroups: [infrastructure.cluster.x-k8s.io], apiVersions: ["*"], resources: [nestedclusters]}
    - {operations: [UPDATE], apiGroups: [controlplane.cluster.x-k8s.io], apiVersions: ["*"], resources: [nestedcontrolplanes]}
  variables:
  # The names of the Clusters that owned the object, and of those that will.
  - name: owners
    expression: >-
      [dyn(oldObject), dyn(object)].map(o, dyn(o.metadata.?ownerReferences.orValue([]).filter(ref, ref.kind == 'Cluster').map(ref, ref.name)))
  validations:
  - expression: size(variables.owners[0]) == 0 || variables.owners[1].all(name, name in variables.owners[0])
    reason: Forbidden
    messageExpression: "'it belongs to the Cluster \"' + string(variables.owners[0][0]) + '\", and cannot be given to another'"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: nested-system-access-owners
spec:
  policyName: nested-system-access-owners
  validationActions: [Deny]
