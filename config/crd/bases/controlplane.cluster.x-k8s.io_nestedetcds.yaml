---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: nestedetcds.controlplane.cluster.x-k8s.io
spec:
  group: controlplane.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: NestedEtcd
    listKind: NestedEtcdList
    plural: nestedetcds
    shortNames:
    - netcd
    singular: nestedetcd
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.clusterName
      name: Cluster
      type: string
    - jsonPath: .status.conditions[?(@.type=="Available")].status
      name: Available
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Status
      type: string
    - jsonPath: .status.readyReplicas
      name: Ready
      type: integer
    - jsonPath: .spec.version
      name: Version
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: NestedEtcd is the etcd of a NestedControlPlane, which makes it.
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
            description: spec is the wanted state.
            properties:
              candidates:
                description: |-
                  candidates is the number of a controller manager's or scheduler's pods that elect a leader. Without it there is one
                  pod and no election.
                format: int32
                maximum: 15
                minimum: 1
                type: integer
                x-kubernetes-validations:
                - message: must be a whole number
                  rule: self % 1 == 0
              certificatesHash:
                description: certificatesHash is a digest of the Secret that the pods
                  mount. A change replaces them.
                maxLength: 64
                type: string
              clusterName:
                description: clusterName names the Cluster, from which the names of
                  Services and Secrets follow.
                maxLength: 63
                minLength: 1
                type: string
                x-kubernetes-validations:
                - message: cannot be changed
                  rule: self == oldSelf
              controlPlaneName:
                description: controlPlaneName names the NestedControlPlane, from which
                  the pods' labels follow.
                maxLength: 253
                minLength: 1
                type: string
                x-kubernetes-validations:
                - message: cannot be changed
                  rule: self == oldSelf
              extraArgs:
                description: |-
                  extraArgs are further flags. One replaces the provider's flag of its name. Flags that say where the data is, or
                  who etcd's members are, are refused.
                items:
                  description: Arg is a flag.
                  properties:
                    name:
                      description: name is the flag's name, without the leading dashes.
                      maxLength: 128
                      pattern: ^[a-z][-a-z0-9]*$
                      type: string
                      x-kubernetes-validations:
                      - message: the provider has to set this flag itself
                        rule: '!self.matches(''^(name|data-dir|wal-dir|config-file|force-new-cluster|initial-cluster.*|initial-advertise-peer-urls|etcd-servers|etcd-prefix|encryption-provider-config|secure-port|leader-elect)$'')'
                    value:
                      description: 'value is passed as it is: $(NAME) is no variable.'
                      maxLength: 4096
                      type: string
                  required:
                  - name
                  - value
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-list-type: atomic
              featureGates:
                additionalProperties:
                  type: boolean
                description: featureGates are those of a Kubernetes component.
                maxProperties: 64
                type: object
              images:
                description: images says where the image comes from.
                properties:
                  pullSecrets:
                    description: pullSecrets name Secrets in the control plane's namespace.
                    items:
                      maxLength: 253
                      minLength: 1
                      type: string
                    maxItems: 8
                    type: array
                    x-kubernetes-list-type: set
                  registry:
                    description: registry takes the place of registry.k8s.io, and
                      may have a path. The default is the provider's --image-registry.
                    maxLength: 200
                    pattern: ^[a-zA-Z0-9][-a-zA-Z0-9.]*(:[0-9]+)?(/[a-z0-9][-a-z0-9._]*)*$
                    type: string
                type: object
              patch:
                description: |-
                  patch is a strategic merge patch of the pod template, applied last. The container has the component's name: etcd,
                  apiserver, controller-manager or scheduler.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              placement:
                description: placement says where the component's pods run.
                properties:
                  nodeSelector:
                    additionalProperties:
                      type: string
                    description: nodeSelector holds labels that the nodes must have.
                    maxProperties: 16
                    type: object
                  priorityClassName:
                    description: priorityClassName names a PriorityClass of the super
                      cluster. The default is nested-system-control-plane.
                    maxLength: 253
                    type: string
                  spread:
                    description: |-
                      spread is Required to leave a pod pending rather than put two on one node. The default, Preferred, spreads them over
                      nodes and zones as far as there is room.
                    enum:
                    - Preferred
                    - Required
                    type: string
                  tolerations:
                    description: tolerations are the pods' tolerations.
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
                    maxItems: 16
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              providerBuild:
                description: providerBuild names the build of the provider that may
                  write the pods' template. Another leaves it as it is.
                maxLength: 64
                type: string
              quotaMiB:
                description: quotaMiB is the size at which etcd refuses writes.
                format: int32
                maximum: 2147483647
                minimum: -2147483648
                type: integer
                x-kubernetes-validations:
                - message: must be a whole number
                  rule: self % 1 == 0
              recoverAt:
                description: recoverAt is the time of a request to recover from lost
                  quorum.
                format: date-time
                maxItems: 0
                minItems: 1
                pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}(\.[0-9]+)?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                type: string
              replicas:
                description: replicas is the number of members. The default is 1.
                enum:
                - 1
                - 3
                - 5
                format: int32
                maximum: 2147483647
                minimum: -2147483648
                type: integer
                x-kubernetes-validations:
                - message: must be a whole number
                  rule: self % 1 == 0
              resources:
                description: |-
                  resources are those of the component's container. They are laid over the default requests and memory limit, and
                  that limit is at least twice the request. With any, the component runs with Go's default garbage collection.
                properties:
                  limits:
                    additionalProperties:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^[+-]?([0-9]{1,30}(\.[0-9]{0,30})?|\.[0-9]{1,30})([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                      x-kubernetes-int-or-string: true
                    description: limits is the most that the container may use.
                    maxProperties: 8
                    type: object
                  requests:
                    additionalProperties:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^[+-]?([0-9]{1,30}(\.[0-9]{0,30})?|\.[0-9]{1,30})([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                      x-kubernetes-int-or-string: true
                    description: requests is what the container is guaranteed.
                    maxProperties: 8
                    type: object
                type: object
              restartedAt:
                description: restartedAt is the time of the last restart that was
                  asked for. A change replaces the pods.
                format: date-time
                maxItems: 0
                minItems: 1
                pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}(\.[0-9]+)?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                type: string
              seed:
                description: seed is a backup that is to replace the data, once.
                properties:
                  archive:
                    description: archive is the backup. Without one, the member's
                      own data is used.
                    properties:
                      path:
                        description: path leads to the file from the bucket's prefix
                          or the volume's root.
                        maxLength: 512
                        pattern: ^[a-zA-Z0-9_][-a-zA-Z0-9._]*(/[a-zA-Z0-9_][-a-zA-Z0-9._]*)*$
                        type: string
                      sha256:
                        description: sha256 is the file's digest. A file with another
                          is refused.
                        maxLength: 64
                        pattern: ^[0-9a-f]{64}$
                        type: string
                      storage:
                        description: storage is where the file is.
                        properties:
                          encryption:
                            description: encryption says how archives are encrypted.
                              Nothing is written to a bucket without it.
                            properties:
                              disabled:
                                description: disabled writes archives in plain text.
                                  Whoever can read one has the tenant's CAs and all
                                  its Secrets.
                                type: boolean
                              secretName:
                                description: |-
                                  secretName names a Secret in this namespace whose values are age keys, one on each line, as age-keygen writes them.
                                  An archive is encrypted to all of them. Public keys are enough for a backup, and a restore needs one private key.
                                maxLength: 253
                                minLength: 1
                                type: string
                            type: object
                            x-kubernetes-validations:
                            - message: give secretName, or set disabled to true
                              rule: has(self.secretName) != (has(self.disabled) &&
                                self.disabled)
                          s3:
                            description: s3 is a bucket of S3 or a compatible server.
                            properties:
                              bucket:
                                description: bucket names the bucket, which must exist.
                                maxLength: 63
                                minLength: 3
                                type: string
                              endpoint:
                                description: endpoint is the server's URL. The default
                                  is AWS's.
                                maxLength: 512
                                pattern: ^https?://[^/?#@ ]+/?$
                                type: string
                              prefix:
                                description: prefix is a folder in the bucket.
                                maxLength: 256
                                type: string
                              region:
                                description: region is the bucket's region. The default
                                  is to ask the server.
                                maxLength: 64
                                type: string
                              secretName:
                                description: |-
                                  secretName names a Secret in this namespace with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and if need be
                                  AWS_SESSION_TOKEN and ca.crt.
                                maxLength: 253
                                minLength: 1
                                type: string
                            required:
                            - bucket
                            - secretName
                            type: object
                          volume:
                            description: volume is a claim in this namespace.
                            properties:
                              claimName:
                                description: claimName names a PersistentVolumeClaim
                                  of yours.
                                maxLength: 253
                                minLength: 1
                                type: string
                            required:
                            - claimName
                            type: object
                        type: object
                        x-kubernetes-validations:
                        - message: give s3 or volume
                          rule: has(self.s3) != has(self.volume)
                    required:
                    - path
                    - storage
                    type: object
                  id:
                    description: id tells one seed from the next.
                    maxLength: 64
                    minLength: 1
                    type: string
                  ordinal:
                    description: ordinal is the number of the member that etcd starts
                      anew with.
                    format: int32
                    maximum: 2147483647
                    minimum: -2147483648
                    type: integer
                    x-kubernetes-validations:
                    - message: must be a whole number
                      rule: self % 1 == 0
                required:
                - id
                type: object
              stopped:
                description: stopped is true while the component is to have no pod.
                type: boolean
              storage:
                default: {}
                description: storage describes each member's volume.
                properties:
                  ephemeral:
                    description: ephemeral keeps the data in an emptyDir, where it
                      ends with the pod. A single member is then never restarted.
                    type: boolean
                  sizeGiB:
                    default: 4
                    description: sizeGiB is the size of the volume.
                    format: int32
                    maximum: 1024
                    minimum: 1
                    type: integer
                    x-kubernetes-validations:
                    - message: must be a whole number
                      rule: self % 1 == 0
                  storageClassName:
                    description: storageClassName names a StorageClass of the super
                      cluster. Without it, the default class is used.
                    maxLength: 253
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                type: object
                x-kubernetes-validations:
                - message: cannot be changed
                  rule: self == oldSelf
              version:
                description: version is the tag of the component's image.
                maxLength: 32
                pattern: ^v?[0-9]+[.][0-9]+[.][0-9]+(-[0-9]+)?$
                type: string
            required:
            - clusterName
            - controlPlaneName
            - version
            type: object
          status:
            description: status is the observed state.
            properties:
              conditions:
                description: conditions say whether the object is Available, Ready
                  and Paused, and if not, why.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      maxItems: 0
                      minItems: 1
                      pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}(\.[0-9]+)?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                      x-kubernetes-validations:
                      - message: must be a whole number
                        rule: self % 1 == 0
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              etcd:
                description: etcd is what only a NestedEtcd reports, and a control
                  plane repeats.
                properties:
                  keptVolumes:
                    description: keptVolumes are the volumes whose claims were deleted
                      while etcd needed them. Each is bound to its member's next claim.
                    items:
                      description: KeptVolume is a member's volume that is kept beyond
                        its claim.
                      properties:
                        name:
                          description: name is that of the PersistentVolume.
                          maxLength: 253
                          type: string
                        ordinal:
                          description: ordinal is the number of the member.
                          format: int32
                          maximum: 2147483647
                          minimum: -2147483648
                          type: integer
                          x-kubernetes-validations:
                          - message: must be a whole number
                            rule: self % 1 == 0
                      required:
                      - name
                      - ordinal
                      type: object
                    maxItems: 16
                    type: array
                    x-kubernetes-list-map-keys:
                    - ordinal
                    x-kubernetes-list-type: map
                  members:
                    description: members are those that etcd last named.
                    items:
                      description: EtcdMember is a member of etcd.
                      properties:
                        learner:
                          description: learner is true until the member has caught
                            up and votes.
                          type: boolean
                        name:
                          description: name is that of the member's pod.
                          maxLength: 253
                          type: string
                      required:
                      - name
                      type: object
                    maxItems: 16
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  recoverAt:
                    description: recoverAt is the last spec.recoverAt that was carried
                      out or passed over.
                    format: date-time
                    maxItems: 0
                    minItems: 1
                    pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}(\.[0-9]+)?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                    type: string
                  recoveredID:
                    description: recoveredID is the id of the last recovery that was
                      carried out.
                    maxLength: 64
                    type: string
                  restoredID:
                    description: restoredID is the id of the last spec.seed that was
                      written.
                    maxLength: 64
                    type: string
                  seeding:
                    description: seeding is the seed that is being written. No member
                      runs meanwhile.
                    properties:
                      archive:
                        description: archive is the backup. Without one, the member's
                          own data is used.
                        properties:
                          path:
                            description: path leads to the file from the bucket's
                              prefix or the volume's root.
                            maxLength: 512
                            pattern: ^[a-zA-Z0-9_][-a-zA-Z0-9._]*(/[a-zA-Z0-9_][-a-zA-Z0-9._]*)*$
                            type: string
                          sha256:
                            description: sha256 is the file's digest. A file with
                              another is refused.
                            maxLength: 64
                            pattern: ^[0-9a-f]{64}$
                            type: string
                          storage:
                            description: storage is where the file is.
                            properties:
                              encryption:
                                description: encryption says how archives are encrypted.
                                  Nothing is written to a bucket without it.
                                properties:
                                  disabled:
                                    description: disabled writes archives in plain
                                      text. Whoever can read one has the tenant's
                                      CAs and all its Secrets.
                                    type: boolean
                                  secretName:
                                    description: |-
                                      secretName names a Secret in this namespace whose values are age keys, one on each line, as age-keygen writes them.
                                      An archive is encrypted to all of them. Public keys are enough for a backup, and a restore needs one private key.
                                    maxLength: 253
                                    minLength: 1
                                    type: string
                                type: object
                                x-kubernetes-validations:
                                - message: give secretName, or set disabled to true
                                  rule: has(self.secretName) != (has(self.disabled)
                                    && self.disabled)
                              s3:
                                description: s3 is a bucket of S3 or a compatible
                                  server.
                                properties:
                                  bucket:
                                    description: bucket names the bucket, which must
                                      exist.
                                    maxLength: 63
                                    minLength: 3
                                    type: string
                                  endpoint:
                                    description: endpoint is the server's URL. The
                                      default is AWS's.
                                    maxLength: 512
                                    pattern: ^https?://[^/?#@ ]+/?$
                                    type: string
                                  prefix:
                                    description: prefix is a folder in the bucket.
                                    maxLength: 256
                                    type: string
                                  region:
                                    description: region is the bucket's region. The
                                      default is to ask the server.
                                    maxLength: 64
                                    type: string
                                  secretName:
                                    description: |-
                                      secretName names a Secret in this namespace with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and if need be
                                      AWS_SESSION_TOKEN and ca.crt.
                                    maxLength: 253
                                    minLength: 1
                                    type: string
                                required:
                                - bucket
                                - secretName
                                type: object
                              volume:
                                description: volume is a claim in this namespace.
                                properties:
                                  claimName:
                                    description: claimName names a PersistentVolumeClaim
                                      of yours.
                                    maxLength: 253
                                    minLength: 1
                                    type: string
                                required:
                                - claimName
                                type: object
                            type: object
                            x-kubernetes-validations:
                            - message: give s3 or volume
                              rule: has(self.s3) != has(self.volume)
                        required:
                        - path
                        - storage
                        type: object
                      id:
                        description: id tells one seed from the next.
                        maxLength: 64
                        minLength: 1
                        type: string
                      ordinal:
                        description: ordinal is the number of the member that etcd
                          starts anew with.
                        format: int32
                        maximum: 2147483647
                        minimum: -2147483648
                        type: integer
                        x-kubernetes-validations:
                        - message: must be a whole number
                          rule: self % 1 == 0
                    required:
                    - id
                    type: object
                type: object
              observedGeneration:
                description: observedGeneration is the generation of the spec that
                  this status is about. A new control plane has -1.
                format: int64
                minimum: -1
                type: integer
                x-kubernetes-validations:
                - message: must be a whole number
                  rule: self % 1 == 0
              readyReplicas:
                description: readyReplicas is the number of ready pods.
                format: int32
                maximum: 2147483647
                minimum: -2147483648
                type: integer
                x-kubernetes-validations:
                - message: must be a whole number
                  rule: self % 1 == 0
              replicas:
                description: replicas is the number of pods.
                format: int32
                maximum: 2147483647
                minimum: -2147483648
                type: integer
                x-kubernetes-validations:
                - message: must be a whole number
                  rule: self % 1 == 0
              servedVersion:
                description: servedVersion is the newest version of which a pod has
                  been ready.
                maxLength: 32
                type: string
              upToDateReplicas:
                description: upToDateReplicas is the number of pods that were made
                  from the current spec.
                format: int32
                maximum: 2147483647
                minimum: -2147483648
                type: integer
                x-kubernetes-validations:
                - message: must be a whole number
                  rule: self % 1 == 0
              versions:
                description: versions counts the pods by version, oldest first.
                items:
                  description: StatusVersion groups version-related status information.
                  properties:
                    replicas:
                      description: replicas is the number of replicas at this version.
                      format: int32
                      maximum: 2147483647
                      minimum: 1
                      type: integer
                      x-kubernetes-validations:
                      - message: must be a whole number
                        rule: self % 1 == 0
                    version:
                      description: version is the Kubernetes version.
                      maxLength: 256
                      minLength: 1
                      type: string
                  required:
                  - version
                  type: object
                maxItems: 100
                minItems: 1
                type: array
                x-kubernetes-list-map-keys:
                - version
                x-kubernetes-list-type: map
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
