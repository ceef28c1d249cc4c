---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  labels:
    cluster.x-k8s.io/v1beta2: v1alpha1
  name: tenantprofiles.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: TenantProfile
    listKind: TenantProfileList
    plural: tenantprofiles
    shortNames:
    - tp
    singular: tenantprofile
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.podSecurity
      name: Pod Security
      type: string
    - jsonPath: .spec.weight
      name: Weight
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: TenantProfile says what the tenants that name it may do in the
          super cluster.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            default: {}
            description: TenantProfileSpec is what the super cluster's admin allows.
              What it does not name is refused.
            properties:
              classes:
                description: classes are the super cluster's classes that the tenant
                  sees and may use.
                properties:
                  device:
                    description: |-
                      device lists DeviceClasses, which a pod can ask for as the resource deviceclass.resource.kubernetes.io/NAME.
                      Only a confined profile checks them.
                    items:
                      maxLength: 317
                      minLength: 1
                      pattern: ^[^*]*\*?[^*]*$
                      type: string
                    maxItems: 128
                    type: array
                    x-kubernetes-list-type: set
                  ingress:
                    description: ingress lists IngressClasses.
                    items:
                      maxLength: 317
                      minLength: 1
                      pattern: ^[^*]*\*?[^*]*$
                      type: string
                    maxItems: 128
                    type: array
                    x-kubernetes-list-type: set
                  loadBalancer:
                    description: |-
                      loadBalancer lists the values of a Service's loadBalancerClass. A Service of another class gets no load balancer
                      from the super cluster. Only a confined profile checks them.
                    items:
                      maxLength: 317
                      minLength: 1
                      pattern: ^[^*]*\*?[^*]*$
                      type: string
                    maxItems: 128
                    type: array
                    x-kubernetes-list-type: set
                  priority:
                    description: |-
                      priority lists PriorityClasses. A pod of another class runs at the super cluster's default priority. A pattern
                      matches nested-system-*, or system-* under a confined profile, only if it begins with that prefix.
                    items:
                      maxLength: 317
                      minLength: 1
                      pattern: ^[^*]*\*?[^*]*$
                      type: string
                    maxItems: 128
                    type: array
                    x-kubernetes-list-type: set
                  runtime:
                    description: runtime lists RuntimeClasses.
                    items:
                      maxLength: 317
                      minLength: 1
                      pattern: ^[^*]*\*?[^*]*$
                      type: string
                    maxItems: 128
                    type: array
                    x-kubernetes-list-type: set
                  scheduler:
                    description: |-
                      scheduler lists the super cluster's other schedulers. A pod that names one which is not listed waits for the
                      tenant to bind it.
                    items:
                      maxLength: 317
                      minLength: 1
                      pattern: ^[^*]*\*?[^*]*$
                      type: string
                    maxItems: 128
                    type: array
                    x-kubernetes-list-type: set
                  storage:
                    description: storage lists StorageClasses.
                    items:
                      maxLength: 317
                      minLength: 1
                      pattern: ^[^*]*\*?[^*]*$
                      type: string
                    maxItems: 128
                    type: array
                    x-kubernetes-list-type: set
                type: object
              customKinds:
                description: |-
                  customKinds are the super cluster's custom resources that the tenant may use. Taking one out deletes none of its
                  objects, on either side.
                items:
                  description: |-
                    CustomKind is a custom resource of the super cluster that tenants may use. Its CRD is copied into each tenant. Objects
                    of a namespaced kind are copied to the super cluster, and their status is synced back. Those of a cluster-scoped kind
                    are synced to the tenant, to be read.
                  properties:
                    fields:
                      description: fields are the fields that are translated or checked.
                        All others pass as they are.
                      items:
                        description: CustomField says how one field of a custom kind
                          is translated or checked.
                        properties:
                          path:
                            description: |-
                              path leads to the field from the top of the object. [*] stands for every item of a list, as in
                              spec.rules[*].backendRefs[*].namespace.
                            maxLength: 256
                            pattern: ^[A-Za-z0-9_-]+(\[\*\])?(\.[A-Za-z0-9_-]+(\[\*\])?)*$
                            type: string
                            x-kubernetes-validations:
                            - message: must not be apiVersion, kind, metadata or the
                                whole status
                              rule: '!self.matches(''^(apiVersion|kind|metadata)($|[.[])|^status($|[[])'')'
                          required:
                            description: required refuses an object in which the path
                              leads to nothing, for a field whose default is not safe.
                            type: boolean
                          shared:
                            description: shared are the super cluster's own objects
                              that a Reference may name. Such a reference is not translated.
                            items:
                              description: SharedObject names an object of the super
                                cluster.
                              properties:
                                name:
                                  description: name is the object's name.
                                  maxLength: 253
                                  minLength: 1
                                  type: string
                                namespace:
                                  description: namespace is the object's namespace.
                                  maxLength: 63
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                  type: string
                              required:
                              - name
                              - namespace
                              type: object
                            maxItems: 32
                            minItems: 1
                            type: array
                            x-kubernetes-list-map-keys:
                            - namespace
                            - name
                            x-kubernetes-list-type: map
                          type:
                            description: type says what the field means.
                            enum:
                            - Namespace
                            - Reference
                            - NamespaceSelector
                            - Secret
                            - ConfigMap
                            - ResultSecret
                            - Restricted
                            - Refused
                            type: string
                          values:
                            description: |-
                              values are what a Restricted field may be. One * in a value stands for any text, and {name} and {namespace}
                              for the NestedCluster's.
                            items:
                              maxLength: 253
                              pattern: ^[^*]*\*?[^*]*$
                              type: string
                            maxItems: 64
                            minItems: 1
                            type: array
                            x-kubernetes-list-type: set
                        required:
                        - path
                        - type
                        type: object
                        x-kubernetes-validations:
                        - message: values must be set for type Restricted, and for
                            no other
                          rule: has(self.values) == (self.type == 'Restricted')
                        - message: shared is only for type Reference, outside status
                          rule: '!has(self.shared) || (self.type == ''Reference''
                            && !self.path.startsWith(''status.''))'
                        - message: a field of status must be of type Namespace, Reference
                            or Refused, and cannot be required
                          rule: '!self.path.startsWith(''status.'') || (self.type
                            in [''Namespace'', ''Reference'', ''Refused''] && !(has(self.required)
                            && self.required))'
                        - message: a Refused field cannot be required
                          rule: self.type != 'Refused' || !(has(self.required) &&
                            self.required)
                      maxItems: 32
                      type: array
                      x-kubernetes-list-map-keys:
                      - path
                      x-kubernetes-list-type: map
                    name:
                      description: name is the name of the super cluster's CRD, such
                        as httproutes.gateway.networking.k8s.io.
                      maxLength: 253
                      pattern: ^[a-z]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?){2,}$
                      type: string
                      x-kubernetes-validations:
                      - message: Cluster API's kinds cannot be synced
                        rule: '!self.endsWith(''.cluster.x-k8s.io'')'
                      - message: built-in kinds cannot be configured
                        rule: '!self.matches(''^[^.]+[.](admissionregistration|apiextensions|apiregistration|authentication|authorization|certificates|coordination|discovery|events|flowcontrol.apiserver|internal.apiserver|metrics|networking|node|rbac.authorization|resource|scheduling|storage|storagemigration)[.]k8s[.]io$'')'
                    version:
                      description: version is the version of the kind that is synced,
                        and that the paths are written for.
                      maxLength: 63
                      pattern: ^[a-z]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    visible:
                      description: visible are the names of the objects that the tenant
                        sees, if the kind is cluster-scoped.
                      items:
                        maxLength: 317
                        minLength: 1
                        pattern: ^[^*]*\*?[^*]*$
                        type: string
                      maxItems: 128
                      type: array
                      x-kubernetes-list-type: set
                  required:
                  - name
                  - version
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              defaultResources:
                description: defaultResources are the requests and limits that pods
                  which state none run with in the super cluster.
                properties:
                  limits:
                    additionalProperties:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^[+-]?([0-9]{1,30}(\.[0-9]{0,30})?|\.[0-9]{1,30})([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                      x-kubernetes-int-or-string: true
                    description: limits go to each container that has no limit of
                      the resource. One that requests more is limited to its request.
                    maxProperties: 3
                    type: object
                    x-kubernetes-validations:
                    - message: a key is cpu, memory or ephemeral-storage
                      rule: self.all(key, key in ['cpu', 'memory', 'ephemeral-storage'])
                  requests:
                    additionalProperties:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^[+-]?([0-9]{1,30}(\.[0-9]{0,30})?|\.[0-9]{1,30})([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                      x-kubernetes-int-or-string: true
                    description: |-
                      requests go to each container of a pod that requests none of the resource. Under a confined profile, cpu is 5m
                      and memory is 32Mi unless they are set here.
                    maxProperties: 3
                    type: object
                    x-kubernetes-validations:
                    - message: a key is cpu, memory or ephemeral-storage
                      rule: self.all(key, key in ['cpu', 'memory', 'ephemeral-storage'])
                type: object
              drain:
                description: drain bounds how long the tenant can hold up the drain
                  of a super node.
                properties:
                  budgetSeconds:
                    description: budgetSeconds is how long after a node is cordoned
                      the tenant's disruption budgets still protect its pods there.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                    x-kubernetes-validations:
                    - message: must be a whole number
                      rule: self % 1 == 0
                  graceSeconds:
                    description: graceSeconds is the longest that a pod may take to
                      stop.
                    format: int32
                    maximum: 2147483647
                    minimum: 1
                    type: integer
                    x-kubernetes-validations:
                    - message: must be a whole number
                      rule: self % 1 == 0
                type: object
              images:
                description: images says how the tenant's pods come by their images.
                properties:
                  reuseCached:
                    description: |-
                      reuseCached lets a pod run an image that its node has without asking the registry, and so a private one that
                      another tenant pulled. Absent, it is false for a confined profile.
                    type: boolean
                type: object
              limits:
                description: limits bound what the tenant may cost the syncer and
                  the vn-agent.
                properties:
                  cacheMiB:
                    description: cacheMiB is the size of those objects, as they are
                      encoded. Past it, sync stops. Absent, it is 256.
                    format: int32
                    maximum: 2147483647
                    minimum: 1
                    type: integer
                    x-kubernetes-validations:
                    - message: must be a whole number
                      rule: self % 1 == 0
                  eventsPerSecond:
                    description: eventsPerSecond is how fast it makes events in the
                      tenant, after a burst of five minutes' worth. Absent, it is
                      20.
                    format: int32
                    maximum: 2147483647
                    minimum: 1
                    type: integer
                    x-kubernetes-validations:
                    - message: must be a whole number
                      rule: self % 1 == 0
                  objects:
                    description: objects is how many of the tenant's objects the syncer
                      keeps in memory. Past it, sync stops. Absent, it is 200000.
                    format: int32
                    maximum: 2147483647
                    minimum: 1
                    type: integer
                    x-kubernetes-validations:
                    - message: must be a whole number
                      rule: self % 1 == 0
                  readKiBPerSecond:
                    description: readKiBPerSecond is how fast the syncer reads from
                      the tenant, after a burst of cacheMiB. Absent, it is 8192.
                    format: int32
                    maximum: 2147483647
                    minimum: 1
                    type: integer
                    x-kubernetes-validations:
                    - message: must be a whole number
                      rule: self % 1 == 0
                  streams:
                    description: |-
                      streams is how many logs, execs, attachments and port-forwards each vn-agent carries for the tenant at once.
                      Absent, it is 500.
                    format: int32
                    maximum: 2147483647
                    minimum: 1
                    type: integer
                    x-kubernetes-validations:
                    - message: must be a whole number
                      rule: self % 1 == 0
                  writesPerSecond:
                    description: |-
                      writesPerSecond is how fast it writes to the super cluster for the tenant, after a burst of a minute's worth.
                      Absent, it is 200.
                    format: int32
                    maximum: 2147483647
                    minimum: 1
                    type: integer
                    x-kubernetes-validations:
                    - message: must be a whole number
                      rule: self % 1 == 0
                type: object
              metadata:
                description: metadata says which labels and annotations reach the
                  super cluster, where controllers may act on them.
                properties:
                  allowedAnnotations:
                    description: |-
                      allowedAnnotations are the annotation keys that are copied to the super cluster. A pod's downward API shows the others too. A load
                      balancer, an Ingress or an object of a custom kind is refused if an annotation for its controller would not be copied.
                      Those that only restrict it, such as the ones that make a load balancer internal, are always copied.
                    items:
                      maxLength: 317
                      minLength: 1
                      pattern: ^[^*]*\*?[^*]*$
                      type: string
                    maxItems: 128
                    type: array
                    x-kubernetes-list-type: set
                  controllerAnnotations:
                    description: |-
                      controllerAnnotations are the keys of further load balancer and ingress controllers, beyond those that the syncer
                      knows. An object with one that would not be copied is refused.
                    items:
                      maxLength: 317
                      minLength: 1
                      pattern: ^[^*]*\*?[^*]*$
                      type: string
                    maxItems: 128
                    type: array
                    x-kubernetes-list-type: set
                  deniedLabels:
                    description: deniedLabels are the label keys that stay in the
                      tenant. A selector on one of them is refused.
                    items:
                      maxLength: 317
                      minLength: 1
                      pattern: ^[^*]*\*?[^*]*$
                      type: string
                    maxItems: 128
                    type: array
                    x-kubernetes-list-type: set
                  ignoredAnnotations:
                    description: |-
                      ignoredAnnotations are keys that stay in the tenant without their object being refused, though they look like a
                      load balancer's or an ingress controller's.
                    items:
                      maxLength: 317
                      minLength: 1
                      pattern: ^[^*]*\*?[^*]*$
                      type: string
                    maxItems: 128
                    type: array
                    x-kubernetes-list-type: set
                type: object
              namespaceSelector:
                description: namespaceSelector picks the super namespaces whose NestedClusters
                  may use this profile. Absent, all may.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              network:
                description: network says what the tenant's pods and its API server
                  can reach, and what can reach the pods.
                properties:
                  egress:
                    description: egress are private addresses that the tenant's pods
                      and its API server may dial all the same.
                    items:
                      maxLength: 49
                      type: string
                      x-kubernetes-validations:
                      - message: must be a CIDR, such as 192.0.2.0/24
                        rule: isCIDR(self)
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: set
                  ingress:
                    description: |-
                      ingress are private addresses that may dial the tenant's pods, such as those of an ingress controller on the
                      nodes' network.
                    items:
                      maxLength: 49
                      type: string
                      x-kubernetes-validations:
                      - message: must be a CIDR, such as 192.0.2.0/24
                        rule: isCIDR(self)
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: set
                  internalRanges:
                    description: |-
                      internalRanges are public addresses that are to be as closed as private ones, such as those of IPv6 pods or of the
                      super API server's public endpoint. 0.0.0.0/0 and ::/0 close the internet.
                    items:
                      maxLength: 49
                      type: string
                      x-kubernetes-validations:
                      - message: must be a CIDR, such as 192.0.2.0/24
                        rule: isCIDR(self)
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: set
                  isolated:
                    description: |-
                      isolated keeps the tenant's pods to each other, its DNS, its API server, the shared Services and public
                      addresses. Absent, it is true for a confined profile.
                    type: boolean
                type: object
              nodePool:
                description: nodePool is the set of nodes that the tenant sees and
                  runs on.
                properties:
                  directBinding:
                    description: |-
                      directBinding lets a pod that names its node skip the super cluster's scheduler, and with it the node's NoSchedule
                      taints. Without it such a pod is scheduled to that node, and waits while there is no room.
                    type: boolean
                  selector:
                    additionalProperties:
                      type: string
                    description: selector holds the labels that the pool's nodes have.
                      Absent, every node is in the pool.
                    maxProperties: 16
                    type: object
                  tolerableTaints:
                    description: |-
                      tolerableTaints are the keys of the super cluster's taints that the tenant's own tolerations may overcome,
                      beyond those that Kubernetes sets for a node's conditions.
                    items:
                      maxLength: 317
                      minLength: 1
                      pattern: ^[^*]*\*?[^*]*$
                      type: string
                    maxItems: 128
                    type: array
                    x-kubernetes-list-type: set
                  tolerations:
                    description: tolerations are added to each of the tenant's pods.
                      The taints that they tolerate are hidden from the tenant.
                    items:
                      description: |-
                        The pod this Toleration is attached to tolerates any taint that matches
                        the triple <key,value,effect> using the matching operator <operator>.
                      properties:
                        effect:
                          description: |-
                            Effect indicates the taint effect to match. Empty means match all taint effects.
                            When specified, allowed values are NoSchedule, PreferNoSchedule and NoExecute.
                          type: string
                        key:
                          description: |-
                            Key is the taint key that the toleration applies to. Empty means match all taint keys.
                            If the key is empty, operator must be Exists; this combination means to match all values and all keys.
                          type: string
                        operator:
                          description: |-
                            Operator represents a key's relationship to the value.
                            Valid operators are Exists, Equal, Lt, and Gt. Defaults to Equal.
                            Exists is equivalent to wildcard for value, so that a pod can
                            tolerate all taints of a particular category.
                            Lt and Gt perform numeric comparisons (requires feature gate TaintTolerationComparisonOperators).
                          type: string
                        tolerationSeconds:
                          description: |-
                            TolerationSeconds represents the period of time the toleration (which must be
                            of effect NoExecute, otherwise this field is ignored) tolerates the taint. By default,
                            it is not set, which means tolerate the taint forever (do not evict). Zero and
                            negative values will be treated as 0 (evict immediately) by the system.
                          format: int64
                          type: integer
                          x-kubernetes-validations:
                          - message: must be a whole number
                            rule: self % 1 == 0
                        value:
                          description: |-
                            Value is the taint value the toleration matches to.
                            If the operator is Exists, the value should be empty, otherwise just a regular string.
                          type: string
                      type: object
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              placement:
                description: placement says whether pods run in the pool, in other
                  super clusters or in VMs of their own.
                properties:
                  allowed:
                    description: allowed are the other placements that a pod may choose.
                    items:
                      description: Placement is where a pod runs. A pod or its namespace
                        chooses with the annotation nested.cluster.x-k8s.io/placement.
                      enum:
                      - super
                      - cell
                      - burst
                      type: string
                    maxItems: 16
                    type: array
                    x-kubernetes-list-type: set
                  burstAfterSeconds:
                    description: burstAfterSeconds is how long a burst pod waits for
                      room in the pool. Absent, it is 30.
                    format: int32
                    maximum: 86400
                    minimum: 0
                    type: integer
                    x-kubernetes-validations:
                    - message: must be a whole number
                      rule: self % 1 == 0
                  cells:
                    description: cells says what a pod may ask of its VM.
                    properties:
                      chooseSpot:
                        description: chooseSpot lets a pod ask for a spot VM, or for
                          none, against its class's default.
                        type: boolean
                      classes:
                        description: classes are the other CellClasses that a pod
                          may name.
                        items:
                          maxLength: 317
                          minLength: 1
                          pattern: ^[^*]*\*?[^*]*$
                          type: string
                        maxItems: 128
                        type: array
                        x-kubernetes-list-type: set
                      defaultClass:
                        description: defaultClass is the CellClass of a pod that names
                          none, and is always allowed. Absent, it is "default".
                        maxLength: 63
                        type: string
                      hourlyCost:
                        description: |-
                          hourlyCost is the most that the prices of one tenant's VMs may add up to, in all classes. A pod that would pass
                          it waits. Absent, there is no such limit.
                        pattern: ^[0-9]{1,6}(\.[0-9]{1,6})?$
                        type: string
                      maxDiskGiB:
                        description: maxDiskGiB is the most disk that a pod may ask
                          for, by annotation or as ephemeral storage. Absent, it is
                          100.
                        format: int32
                        maximum: 16384
                        minimum: 1
                        type: integer
                        x-kubernetes-validations:
                        - message: must be a whole number
                          rule: self % 1 == 0
                      types:
                        description: types are the machine types that a pod may name.
                          The class says which it may get without naming one.
                        items:
                          maxLength: 317
                          minLength: 1
                          pattern: ^[^*]*\*?[^*]*$
                          type: string
                        maxItems: 128
                        type: array
                        x-kubernetes-list-type: set
                    type: object
                  default:
                    description: default is the placement of a pod that chooses none,
                      and is always allowed. Absent, it is super.
                    enum:
                    - super
                    - cell
                    - burst
                    type: string
                  targets:
                    description: targets says in which other super clusters a pod
                      may run.
                    properties:
                      moveAfterSeconds:
                        description: moveAfterSeconds is how long a pod stays unschedulable
                          in one cluster before it tries the next. Absent, it is 10.
                        format: int32
                        maximum: 86400
                        minimum: 1
                        type: integer
                        x-kubernetes-validations:
                        - message: must be a whole number
                          rule: self % 1 == 0
                      names:
                        description: names are the Targets that may be used, in the
                          order in which they are filled. One * in each may stand
                          for any text.
                        items:
                          maxLength: 41
                          minLength: 1
                          pattern: ^[^*]*\*?[^*]*$
                          type: string
                        maxItems: 128
                        type: array
                        x-kubernetes-list-type: atomic
                      policy:
                        description: |-
                          policy places a pod that names no cluster. Fill, the default, takes the first with room, beginning with this one.
                          Spread takes the one with the fewest pods of the same workload.
                        enum:
                        - Fill
                        - Spread
                        type: string
                      selector:
                        additionalProperties:
                          type: string
                        description: selector holds labels that they must have too.
                        maxProperties: 16
                        type: object
                    type: object
                type: object
              podSecurity:
                default: baseline
                description: podSecurity is the Pod Security level that the tenant's
                  pods must meet.
                enum:
                - privileged
                - baseline
                - restricted
                type: string
              quota:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: ^[+-]?([0-9]{1,30}(\.[0-9]{0,30})?|\.[0-9]{1,30})([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                  x-kubernetes-int-or-string: true
                description: |-
                  quota is the most that the tenant may have in the super cluster, over all its namespaces. A confined profile has
                  defaults for what it does not name. The keys are requests.RESOURCE, limits.RESOURCE, count/RESOURCE[.GROUP],
                  services.nodeports, services.loadbalancers, services.ports, services.endpoints, services.sourceranges,
                  ingresses.rules, networkpolicies.entries, cells and bytes.
                maxProperties: 64
                type: object
                x-kubernetes-validations:
                - message: a key is requests.RESOURCE, limits.RESOURCE, count/RESOURCE,
                    services.nodeports, services.loadbalancers, services.ports, services.endpoints,
                    services.sourceranges, ingresses.rules, networkpolicies.entries,
                    cells or bytes
                  rule: self.all(key, key.startsWith('count/') || key.startsWith('requests.')
                    || key.startsWith('limits.') || key in ['services.nodeports',
                    'services.loadbalancers', 'services.ports', 'services.endpoints',
                    'services.sourceranges', 'ingresses.rules', 'networkpolicies.entries',
                    'cells', 'bytes'])
              retentionSeconds:
                description: |-
                  retentionSeconds is how long a deleted tenant's data is kept, so that it can be brought back. The default is 72 hours,
                  and 0 keeps nothing.
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
                x-kubernetes-validations:
                - message: must be a whole number
                  rule: self % 1 == 0
              services:
                description: services says where the tenant's Services may lead.
                properties:
                  allowExternalIPs:
                    description: |-
                      allowExternalIPs permits spec.externalIPs, with which a Service can capture traffic to any address. A confined
                      profile needs it for spec.loadBalancerIP too.
                    type: boolean
                  endpointRanges:
                    description: endpointRanges are the CIDRs that hand-written endpoints
                      may name, beyond the tenant's own pods.
                    items:
                      maxLength: 49
                      type: string
                      x-kubernetes-validations:
                      - message: must be a CIDR, such as 192.0.2.0/24
                        rule: isCIDR(self)
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: set
                  ingressHosts:
                    description: |-
                      ingressHosts are the hosts that an Ingress may name. {name} and {namespace} stand for the NestedCluster's. Absent,
                      it may name any; under a confined profile, any that no one else has.
                    items:
                      maxLength: 317
                      minLength: 1
                      pattern: ^[^*]*\*?[^*]*$
                      type: string
                    maxItems: 128
                    type: array
                    x-kubernetes-list-type: set
                  shared:
                    description: shared are the super cluster's Services that resolve
                      in the tenant, under the same namespace and name.
                    items:
                      description: SharedService names a Service of the super cluster.
                      properties:
                        name:
                          description: name is the Service's name.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        namespace:
                          description: namespace is the Service's namespace.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                      required:
                      - name
                      - namespace
                      type: object
                    maxItems: 64
                    type: array
                    x-kubernetes-list-map-keys:
                    - namespace
                    - name
                    x-kubernetes-list-type: map
                type: object
              weight:
                default: 1
                description: weight is the tenant's share of the syncer while several
                  have work waiting.
                format: int32
                maximum: 100
                minimum: 1
                type: integer
                x-kubernetes-validations:
                - message: must be a whole number
                  rule: self % 1 == 0
            type: object
        type: object
    served: true
    storage: true
    subresources: {}
