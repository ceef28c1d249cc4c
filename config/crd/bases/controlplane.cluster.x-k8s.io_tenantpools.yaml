---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: tenantpools.controlplane.cluster.x-k8s.io
spec:
  group: controlplane.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: TenantPool
    listKind: TenantPoolList
    plural: tenantpools
    singular: tenantpool
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.size
      name: Size
      type: integer
    - jsonPath: .status.ready
      name: Ready
      type: integer
    - jsonPath: .spec.template.spec.profile
      name: Profile
      type: string
    - jsonPath: .spec.template.spec.version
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
        description: TenantPool keeps whole tenants ready in its namespace, so that
          a TenantClaim gets one at once.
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
              size:
                description: size is how many unclaimed tenants the pool keeps. With
                  0, every claim gets a cold start.
                format: int32
                maximum: 500
                minimum: 0
                type: integer
                x-kubernetes-validations:
                - message: must be a whole number
                  rule: self % 1 == 0
              template:
                description: template is what each tenant is made from. A change replaces
                  the unclaimed tenants, and leaves the claimed ones alone.
                properties:
                  spec:
                    description: spec holds the settings. Its lifetime, sleep and
                      backup take effect at the claim.
                    properties:
                      apiServer:
                        description: apiServer configures the tenant's API server.
                        properties:
                          extraArgs:
                            description: |-
                              extraArgs are further flags. One replaces the provider's flag of its name. Flags that say where the data is, or
                              who etcd's members are, are refused.
                            items:
                              description: Arg is a flag.
                              properties:
                                name:
                                  description: name is the flag's name, without the
                                    leading dashes.
                                  maxLength: 128
                                  pattern: ^[a-z][-a-z0-9]*$
                                  type: string
                                  x-kubernetes-validations:
                                  - message: the provider has to set this flag itself
                                    rule: '!self.matches(''^(name|data-dir|wal-dir|config-file|force-new-cluster|initial-cluster.*|initial-advertise-peer-urls|etcd-servers|etcd-prefix|encryption-provider-config|secure-port|leader-elect)$'')'
                                value:
                                  description: 'value is passed as it is: $(NAME)
                                    is no variable.'
                                  maxLength: 4096
                                  type: string
                              required:
                              - name
                              - value
                              type: object
                            maxItems: 64
                            type: array
                            x-kubernetes-list-type: atomic
                          patch:
                            description: |-
                              patch is a strategic merge patch of the pod template, applied last. The container has the component's name: etcd,
                              apiserver, controller-manager or scheduler.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          placement:
                            description: placement says where the component's pods
                              run.
                            properties:
                              nodeSelector:
                                additionalProperties:
                                  type: string
                                description: nodeSelector holds labels that the nodes
                                  must have.
                                maxProperties: 16
                                type: object
                              priorityClassName:
                                description: priorityClassName names a PriorityClass
                                  of the super cluster. The default is nested-system-control-plane.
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
                                description: limits is the most that the container
                                  may use.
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
                        type: object
                      audit:
                        description: audit has the API server write an audit log to
                          its standard output; {} is enough.
                        properties:
                          level:
                            description: |-
                              level is how much of each request is logged. The default is Metadata. Secrets, ConfigMaps and tokens are never logged
                              with their content, and the control plane's own reads and leases not at all.
                            enum:
                            - Metadata
                            - Request
                            - RequestResponse
                            type: string
                          policy:
                            description: policy is an audit.k8s.io/v1 Policy in YAML,
                              to use in place of a level.
                            maxLength: 65536
                            minLength: 1
                            type: string
                        type: object
                        x-kubernetes-validations:
                        - message: give level or policy, not both
                          rule: '!has(self.level) || !has(self.policy)'
                      backup:
                        description: backup says where backups go, and when they are
                          taken.
                        properties:
                          keep:
                            description: |-
                              keep is how many completed scheduled backups are kept. Older ones of the same series are deleted with their
                              archives. The default is 7.
                            format: int32
                            maximum: 1000
                            minimum: 1
                            type: integer
                            x-kubernetes-validations:
                            - message: must be a whole number
                              rule: self % 1 == 0
                          schedule:
                            description: schedule is in cron's form, such as "0 3
                              * * *" or "@every 6h". Times are UTC, unless it begins
                              with CRON_TZ=ZONE.
                            maxLength: 128
                            type: string
                          storage:
                            description: storage is where scheduled backups go, and
                              those that name no other place.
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
                        - storage
                        type: object
                      controllerManager:
                        description: controllerManager configures the tenant's controller
                          manager.
                        properties:
                          extraArgs:
                            description: |-
                              extraArgs are further flags. One replaces the provider's flag of its name. Flags that say where the data is, or
                              who etcd's members are, are refused.
                            items:
                              description: Arg is a flag.
                              properties:
                                name:
                                  description: name is the flag's name, without the
                                    leading dashes.
                                  maxLength: 128
                                  pattern: ^[a-z][-a-z0-9]*$
                                  type: string
                                  x-kubernetes-validations:
                                  - message: the provider has to set this flag itself
                                    rule: '!self.matches(''^(name|data-dir|wal-dir|config-file|force-new-cluster|initial-cluster.*|initial-advertise-peer-urls|etcd-servers|etcd-prefix|encryption-provider-config|secure-port|leader-elect)$'')'
                                value:
                                  description: 'value is passed as it is: $(NAME)
                                    is no variable.'
                                  maxLength: 4096
                                  type: string
                              required:
                              - name
                              - value
                              type: object
                            maxItems: 64
                            type: array
                            x-kubernetes-list-type: atomic
                          patch:
                            description: |-
                              patch is a strategic merge patch of the pod template, applied last. The container has the component's name: etcd,
                              apiserver, controller-manager or scheduler.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          placement:
                            description: placement says where the component's pods
                              run.
                            properties:
                              nodeSelector:
                                additionalProperties:
                                  type: string
                                description: nodeSelector holds labels that the nodes
                                  must have.
                                maxProperties: 16
                                type: object
                              priorityClassName:
                                description: priorityClassName names a PriorityClass
                                  of the super cluster. The default is nested-system-control-plane.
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
                                description: limits is the most that the container
                                  may use.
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
                        type: object
                      encryption:
                        description: encryption says what is encrypted before it is
                          stored in etcd. The default is Secrets.
                        properties:
                          disabled:
                            description: disabled stores everything in the clear.
                              What was encrypted stays readable.
                            type: boolean
                          resources:
                            description: resources are encrypted as well as Secrets.
                              Each is RESOURCE or RESOURCE.GROUP, such as configmaps.
                            items:
                              maxLength: 253
                              pattern: ^[a-z][-a-z0-9]*(\.[a-z0-9][-a-z0-9]*)*$
                              type: string
                            maxItems: 32
                            type: array
                            x-kubernetes-list-type: set
                        type: object
                      etcd:
                        default: {}
                        description: etcd configures the tenant's etcd.
                        properties:
                          external:
                            description: |-
                              external has the tenant use a part of an etcd that someone else runs. The other fields then have no effect. It
                              cannot be changed.
                            properties:
                              secretName:
                                description: secretName names a Secret in the provider's
                                  namespace, with the keys endpoints, ca.crt, tls.crt
                                  and tls.key.
                                maxLength: 253
                                minLength: 1
                                type: string
                            required:
                            - secretName
                            type: object
                          extraArgs:
                            description: |-
                              extraArgs are further flags. One replaces the provider's flag of its name. Flags that say where the data is, or
                              who etcd's members are, are refused.
                            items:
                              description: Arg is a flag.
                              properties:
                                name:
                                  description: name is the flag's name, without the
                                    leading dashes.
                                  maxLength: 128
                                  pattern: ^[a-z][-a-z0-9]*$
                                  type: string
                                  x-kubernetes-validations:
                                  - message: the provider has to set this flag itself
                                    rule: '!self.matches(''^(name|data-dir|wal-dir|config-file|force-new-cluster|initial-cluster.*|initial-advertise-peer-urls|etcd-servers|etcd-prefix|encryption-provider-config|secure-port|leader-elect)$'')'
                                value:
                                  description: 'value is passed as it is: $(NAME)
                                    is no variable.'
                                  maxLength: 4096
                                  type: string
                              required:
                              - name
                              - value
                              type: object
                            maxItems: 64
                            type: array
                            x-kubernetes-list-type: atomic
                          patch:
                            description: |-
                              patch is a strategic merge patch of the pod template, applied last. The container has the component's name: etcd,
                              apiserver, controller-manager or scheduler.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          placement:
                            description: placement says where the component's pods
                              run.
                            properties:
                              nodeSelector:
                                additionalProperties:
                                  type: string
                                description: nodeSelector holds labels that the nodes
                                  must have.
                                maxProperties: 16
                                type: object
                              priorityClassName:
                                description: priorityClassName names a PriorityClass
                                  of the super cluster. The default is nested-system-control-plane.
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
                          quotaMiB:
                            description: quotaMiB is the size at which etcd refuses
                              writes. The default is half of the volume, from 2048
                              to 8192.
                            format: int32
                            maximum: 16384
                            minimum: 16
                            type: integer
                            x-kubernetes-validations:
                            - message: must be a whole number
                              rule: self % 1 == 0
                          recoverAt:
                            description: |-
                              recoverAt asks for a recovery from lost quorum: set it to the present time. etcd starts anew from the member with
                              the newest data, or empty if no member has any. It is passed over while etcd has a quorum, and after ten minutes.
                            format: date-time
                            maxItems: 0
                            minItems: 1
                            pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}(\.[0-9]+)?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                            type: string
                          replicas:
                            description: 'replicas is the number of members: 1, the
                              default, 3 or 5.'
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
                                description: limits is the most that the container
                                  may use.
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
                          storage:
                            default: {}
                            description: storage describes the volume that holds the
                              tenant's data. It cannot be changed.
                            properties:
                              ephemeral:
                                description: ephemeral keeps the data in an emptyDir,
                                  where it ends with the pod. A single member is then
                                  never restarted.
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
                                description: storageClassName names a StorageClass
                                  of the super cluster. Without it, the default class
                                  is used.
                                maxLength: 253
                                minLength: 1
                                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                type: string
                            type: object
                        type: object
                      expose:
                        description: expose makes the API server reachable from outside
                          the super cluster.
                        properties:
                          extraHosts:
                            description: extraHosts are further names and addresses
                              for the serving certificate.
                            items:
                              description: Host is a DNS name or an IP address.
                              maxLength: 253
                              pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*|[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*)$
                              type: string
                              x-kubernetes-validations:
                              - message: must be a DNS name or an IP address, with
                                  no port
                                rule: '!self.contains('':'') || isIP(self)'
                            maxItems: 32
                            type: array
                            x-kubernetes-list-type: set
                          gateway:
                            description: gateway makes a TLSRoute, for a Gateway's
                              listener in Passthrough mode.
                            properties:
                              host:
                                description: host is a DNS name that leads to the
                                  proxy.
                                maxLength: 253
                                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*|[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*)$
                                type: string
                                x-kubernetes-validations:
                                - message: must be a DNS name, as the proxy routes
                                    by it
                                  rule: '!isIP(self)'
                                - message: must be a DNS name or an IP address, with
                                    no port
                                  rule: '!self.contains('':'') || isIP(self)'
                              name:
                                description: name is that of the Gateway.
                                maxLength: 253
                                minLength: 1
                                type: string
                              namespace:
                                description: namespace is that of the Gateway. The
                                  default is the control plane's.
                                maxLength: 63
                                type: string
                              port:
                                description: port is the proxy's port. The default
                                  is 443.
                                format: int32
                                maximum: 65535
                                minimum: 1
                                type: integer
                                x-kubernetes-validations:
                                - message: must be a whole number
                                  rule: self % 1 == 0
                              sectionName:
                                description: sectionName names one of the Gateway's
                                  listeners.
                                maxLength: 253
                                type: string
                            required:
                            - host
                            - name
                            type: object
                          ingress:
                            description: ingress makes an Ingress, for a controller
                              that can pass TLS through.
                            properties:
                              annotations:
                                additionalProperties:
                                  type: string
                                description: annotations are added to those that ask
                                  ingress-nginx, both HAProxy controllers and Cilium
                                  for passthrough.
                                maxProperties: 32
                                type: object
                              className:
                                description: className names the IngressClass.
                                maxLength: 253
                                type: string
                              host:
                                description: host is a DNS name that leads to the
                                  proxy.
                                maxLength: 253
                                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*|[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*)$
                                type: string
                                x-kubernetes-validations:
                                - message: must be a DNS name, as the proxy routes
                                    by it
                                  rule: '!isIP(self)'
                                - message: must be a DNS name or an IP address, with
                                    no port
                                  rule: '!self.contains('':'') || isIP(self)'
                              port:
                                description: port is the proxy's port. The default
                                  is 443.
                                format: int32
                                maximum: 65535
                                minimum: 1
                                type: integer
                                x-kubernetes-validations:
                                - message: must be a whole number
                                  rule: self % 1 == 0
                            required:
                            - host
                            type: object
                          loadBalancer:
                            description: loadBalancer asks the super cluster for a
                              load balancer; {} is enough.
                            properties:
                              annotations:
                                additionalProperties:
                                  type: string
                                description: annotations are put on the Service.
                                maxProperties: 32
                                type: object
                              className:
                                description: className is the Service's loadBalancerClass.
                                maxLength: 253
                                type: string
                              host:
                                description: host is a name of yours for the load
                                  balancer. The default is the address that it is
                                  given.
                                maxLength: 253
                                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*|[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*)$
                                type: string
                                x-kubernetes-validations:
                                - message: must be a DNS name or an IP address, with
                                    no port
                                  rule: '!self.contains('':'') || isIP(self)'
                              sourceRanges:
                                description: sourceRanges are the only networks that
                                  may connect.
                                items:
                                  format: cidr
                                  maxItems: 0
                                  maxLength: 64
                                  minItems: 1
                                  type: string
                                maxItems: 64
                                type: array
                                x-kubernetes-list-type: set
                            type: object
                          nodePort:
                            description: nodePort opens a port on every node; {} is
                              enough.
                            properties:
                              host:
                                description: host leads to the nodes. The default
                                  is the addresses of the first five nodes, which
                                  change as nodes come and go.
                                maxLength: 253
                                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*|[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*)$
                                type: string
                                x-kubernetes-validations:
                                - message: must be a DNS name or an IP address, with
                                    no port
                                  rule: '!self.contains('':'') || isIP(self)'
                              port:
                                description: port is the node port. The default is
                                  a free one.
                                format: int32
                                maximum: 65535
                                minimum: 1
                                type: integer
                                x-kubernetes-validations:
                                - message: must be a whole number
                                  rule: self % 1 == 0
                            type: object
                        type: object
                        x-kubernetes-validations:
                        - message: a Service is of type NodePort or LoadBalancer,
                            not both
                          rule: '!has(self.nodePort) || !has(self.loadBalancer)'
                      featureGates:
                        additionalProperties:
                          type: boolean
                        description: featureGates turns Kubernetes features on or
                          off in the API server, the controller manager and the scheduler.
                        maxProperties: 64
                        type: object
                        x-kubernetes-validations:
                        - message: a gate's name has only letters and digits
                          rule: self.all(name, name.matches('^[A-Za-z0-9]{1,100}$'))
                      images:
                        description: images says where the control plane's images
                          come from.
                        properties:
                          pullSecrets:
                            description: pullSecrets name Secrets in the control plane's
                              namespace.
                            items:
                              maxLength: 253
                              minLength: 1
                              type: string
                            maxItems: 8
                            type: array
                            x-kubernetes-list-type: set
                          registry:
                            description: registry takes the place of registry.k8s.io,
                              and may have a path. The default is the provider's --image-registry.
                            maxLength: 200
                            pattern: ^[a-zA-Z0-9][-a-zA-Z0-9.]*(:[0-9]+)?(/[a-z0-9][-a-z0-9._]*)*$
                            type: string
                        type: object
                      lifetime:
                        description: lifetime says when the tenant may be deleted,
                          and what is left of it.
                        properties:
                          deletionProtection:
                            description: |-
                              deletionProtection has the super cluster refuse to delete the Cluster, the NestedCluster, the control plane and their
                              namespace.
                            type: boolean
                          ttlSeconds:
                            description: |-
                              ttlSeconds is how long after its creation, or after its claim from a pool, a tenant is deleted. Nothing of it is kept, unless
                              volumes is Retain or the deletion comes more than a minute late, as when an older tenant is given a TTL.
                            format: int32
                            maximum: 2147483647
                            minimum: 1
                            type: integer
                            x-kubernetes-validations:
                            - message: must be a whole number
                              rule: self % 1 == 0
                          volumes:
                            description: |-
                              volumes is Retain to keep a deleted tenant's data until it is purged. With Delete, the default, it is kept for the
                              profile's retentionSeconds.
                            enum:
                            - Delete
                            - Retain
                            type: string
                        type: object
                        x-kubernetes-validations:
                        - message: a protected tenant cannot have a time to live
                          rule: '!has(self.ttlSeconds) || !has(self.deletionProtection)
                            || !self.deletionProtection'
                      oidc:
                        description: oidc has the API server accept the ID tokens
                          of an OpenID Connect issuer.
                        properties:
                          certificateAuthority:
                            description: certificateAuthority holds, in PEM, the CAs
                              that vouch for the issuer. The default is those of the
                              image.
                            maxLength: 65536
                            type: string
                          clientID:
                            description: clientID is the audience that a token must
                              have.
                            maxLength: 512
                            minLength: 1
                            type: string
                          groupsClaim:
                            description: groupsClaim is the claim that lists the user's
                              groups. The default is groups.
                            maxLength: 256
                            type: string
                          groupsPrefix:
                            description: groupsPrefix comes before each group's name.
                              The default is "oidc:". With "" the issuer can name
                              any group.
                            maxLength: 256
                            type: string
                          issuerURL:
                            description: issuerURL is the issuer, as its tokens and
                              its discovery document name it.
                            maxLength: 512
                            minLength: 1
                            type: string
                            x-kubernetes-validations:
                            - message: must be an https URL with no query or fragment
                              rule: self.matches('^https://[^/?#@ ][^?# ]*$') && isURL(self)
                          requiredClaims:
                            additionalProperties:
                              type: string
                            description: requiredClaims are claims that a token must
                              have, with their values.
                            maxProperties: 16
                            type: object
                          usernameClaim:
                            description: usernameClaim is the claim that names the
                              user. The default is sub.
                            maxLength: 256
                            type: string
                          usernamePrefix:
                            description: usernamePrefix comes before each user's name.
                              The default is "oidc:". With "" the issuer can name
                              any user.
                            maxLength: 256
                            type: string
                        required:
                        - clientID
                        - issuerURL
                        type: object
                      profile:
                        default: default
                        description: profile names the TenantProfile that says what
                          the tenants may do in the super cluster.
                        maxLength: 253
                        minLength: 1
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                      replicas:
                        default: 1
                        description: replicas is the number of API servers, and up
                          to 3 that of controller managers and schedulers.
                        format: int32
                        maximum: 15
                        minimum: 1
                        type: integer
                        x-kubernetes-validations:
                        - message: must be a whole number
                          rule: self % 1 == 0
                      scheduler:
                        description: |-
                          scheduler, when present, gives the tenant a scheduler of its own; {} is enough. Without one, the super cluster's
                          scheduler places the tenant's pods.
                        properties:
                          extraArgs:
                            description: |-
                              extraArgs are further flags. One replaces the provider's flag of its name. Flags that say where the data is, or
                              who etcd's members are, are refused.
                            items:
                              description: Arg is a flag.
                              properties:
                                name:
                                  description: name is the flag's name, without the
                                    leading dashes.
                                  maxLength: 128
                                  pattern: ^[a-z][-a-z0-9]*$
                                  type: string
                                  x-kubernetes-validations:
                                  - message: the provider has to set this flag itself
                                    rule: '!self.matches(''^(name|data-dir|wal-dir|config-file|force-new-cluster|initial-cluster.*|initial-advertise-peer-urls|etcd-servers|etcd-prefix|encryption-provider-config|secure-port|leader-elect)$'')'
                                value:
                                  description: 'value is passed as it is: $(NAME)
                                    is no variable.'
                                  maxLength: 4096
                                  type: string
                              required:
                              - name
                              - value
                              type: object
                            maxItems: 64
                            type: array
                            x-kubernetes-list-type: atomic
                          patch:
                            description: |-
                              patch is a strategic merge patch of the pod template, applied last. The container has the component's name: etcd,
                              apiserver, controller-manager or scheduler.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          placement:
                            description: placement says where the component's pods
                              run.
                            properties:
                              nodeSelector:
                                additionalProperties:
                                  type: string
                                description: nodeSelector holds labels that the nodes
                                  must have.
                                maxProperties: 16
                                type: object
                              priorityClassName:
                                description: priorityClassName names a PriorityClass
                                  of the super cluster. The default is nested-system-control-plane.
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
                                description: limits is the most that the container
                                  may use.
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
                        type: object
                      serviceAccountIssuer:
                        description: |-
                          serviceAccountIssuer is the issuer of the tenant's ServiceAccount tokens, an https URL with no query or fragment.
                          The default is https://kubernetes.default.svc.DOMAIN, with the Cluster's service domain. After a change, tokens of
                          the seven issuers before it stay valid.
                        maxLength: 512
                        minLength: 1
                        type: string
                        x-kubernetes-validations:
                        - message: must be an https URL with no query or fragment
                          rule: self.matches('^https://[^/?#@ ][^?# ]*$') && isURL(self)
                      sleep:
                        description: sleep stops the control plane when the tenant
                          is not in use, and by default the tenant's pods too.
                        properties:
                          afterIdleSeconds:
                            description: afterIdleSeconds is how long no user must
                              have made a request.
                            format: int32
                            maximum: 2147483647
                            minimum: 10
                            type: integer
                            x-kubernetes-validations:
                            - message: must be a whole number
                              rule: self % 1 == 0
                          keepPods:
                            description: keepPods stops only the control plane. The
                              tenant's pods, Services and DNS go on serving, and wake
                              it when they need it.
                            type: boolean
                        required:
                        - afterIdleSeconds
                        type: object
                      version:
                        description: version is the Kubernetes release to run, such
                          as v1.34.3.
                        maxLength: 32
                        minLength: 1
                        type: string
                        x-kubernetes-validations:
                        - message: must be a Kubernetes release of the form vMAJOR.MINOR.PATCH,
                            v1.33.0 or later
                          rule: self.matches('^v1[.](3[3-9]|[4-9][0-9]|[1-9][0-9]{2})[.](0|[1-9][0-9]{0,3})$')
                    required:
                    - version
                    type: object
                    x-kubernetes-validations:
                    - fieldPath: .serviceAccountIssuer
                      message: 'tenants cannot share an issuer: set it on a claimed
                        tenant'
                      rule: '!has(self.serviceAccountIssuer)'
                    - fieldPath: .expose
                      message: 'tenants cannot share an ingress, a gateway, a node
                        port or a load balancer''s host: set it on a claimed tenant'
                      rule: '!has(self.expose) || !(has(self.expose.ingress) || has(self.expose.gateway)
                        || self.expose.?nodePort.?port.hasValue() || self.expose.?loadBalancer.?host.hasValue())'
                    - fieldPath: .sleep
                      message: an etcd with no disk would lose its data in sleep
                      rule: '!has(self.sleep) || !has(self.etcd.storage.ephemeral)
                        || !self.etcd.storage.ephemeral'
                    - fieldPath: .backup
                      message: an external etcd is backed up by whoever runs it
                      rule: '!has(self.backup) || !has(self.etcd.external)'
                required:
                - spec
                type: object
            required:
            - size
            - template
            type: object
          status:
            default:
              observedGeneration: -1
            description: status is the observed state.
            properties:
              conditions:
                description: conditions has Ready, which is true when the pool has
                  as many ready tenants as its size.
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
              observedGeneration:
                description: observedGeneration is the generation of the spec that
                  this status is about. It is -1 until there is a status.
                format: int64
                type: integer
                x-kubernetes-validations:
                - message: must be a whole number
                  rule: self % 1 == 0
              ready:
                default: 0
                description: ready is how many tenants can be claimed now.
                format: int32
                maximum: 2147483647
                minimum: -2147483648
                type: integer
                x-kubernetes-validations:
                - message: must be a whole number
                  rule: self % 1 == 0
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: a pool's name has at most 40 characters
          rule: size(self.metadata.name) <= 40
    served: true
    storage: true
    subresources:
      status: {}
