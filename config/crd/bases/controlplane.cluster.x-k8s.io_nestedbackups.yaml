---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: nestedbackups.controlplane.cluster.x-k8s.io
spec:
  group: controlplane.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: NestedBackup
    listKind: NestedBackupList
    plural: nestedbackups
    shortNames:
    - nbackup
    singular: nestedbackup
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.clusterName
      name: Cluster
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.version
      name: Version
      type: string
    - jsonPath: .status.sizeBytes
      name: Bytes
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.archive.path
      name: Path
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: 'NestedBackup is one backup of a control plane: etcd''s data
          and the keys. No Cluster owns it, so it outlives the tenant.'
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
              clusterName:
                description: clusterName names the Cluster to back up.
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
                x-kubernetes-validations:
                - message: cannot be changed
                  rule: self == oldSelf
              deletionPolicy:
                description: deletionPolicy is Delete to have the archive deleted
                  with this object. The default is Retain.
                enum:
                - Delete
                - Retain
                type: string
              storage:
                description: storage is where the archive goes. The default is the
                  control plane's spec.backup.storage.
                properties:
                  encryption:
                    description: encryption says how archives are encrypted. Nothing
                      is written to a bucket without it.
                    properties:
                      disabled:
                        description: disabled writes archives in plain text. Whoever
                          can read one has the tenant's CAs and all its Secrets.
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
                      rule: has(self.secretName) != (has(self.disabled) && self.disabled)
                  s3:
                    description: s3 is a bucket of S3 or a compatible server.
                    properties:
                      bucket:
                        description: bucket names the bucket, which must exist.
                        maxLength: 63
                        minLength: 3
                        type: string
                      endpoint:
                        description: endpoint is the server's URL. The default is
                          AWS's.
                        maxLength: 512
                        pattern: ^https?://[^/?#@ ]+/?$
                        type: string
                      prefix:
                        description: prefix is a folder in the bucket.
                        maxLength: 256
                        type: string
                      region:
                        description: region is the bucket's region. The default is
                          to ask the server.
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
                        description: claimName names a PersistentVolumeClaim of yours.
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
            - clusterName
            type: object
          status:
            description: status is the observed state.
            properties:
              archive:
                description: archive is the file. It can be copied into a control
                  plane's spec.restore.
                properties:
                  path:
                    description: path leads to the file from the bucket's prefix or
                      the volume's root.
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
                        description: encryption says how archives are encrypted. Nothing
                          is written to a bucket without it.
                        properties:
                          disabled:
                            description: disabled writes archives in plain text. Whoever
                              can read one has the tenant's CAs and all its Secrets.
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
                          rule: has(self.secretName) != (has(self.disabled) && self.disabled)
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
                            description: claimName names a PersistentVolumeClaim of
                              yours.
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
              completedAt:
                description: completedAt is when the archive was stored.
                format: date-time
                maxItems: 0
                minItems: 1
                pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}(\.[0-9]+)?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                type: string
              conditions:
                description: conditions hold Ready, which is true when the archive
                  is complete.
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
              controlPlane:
                description: |-
                  controlPlane is the NestedControlPlane's spec, without its requests for a restore, recovery, rollout or rotation.
                  A tenant that is brought back gets these settings.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              data:
                description: data says which cluster etcd held, and how far it had
                  come.
                properties:
                  createdAt:
                    description: createdAt is when that namespace was created, in
                      seconds since 1970.
                    format: int64
                    type: integer
                    x-kubernetes-validations:
                    - message: must be a whole number
                      rule: self % 1 == 0
                  identity:
                    description: identity is the UID of the cluster's kube-system
                      namespace.
                    maxLength: 64
                    type: string
                  revision:
                    description: revision is etcd's revision.
                    format: int64
                    type: integer
                    x-kubernetes-validations:
                    - message: must be a whole number
                      rule: self % 1 == 0
                required:
                - createdAt
                - identity
                - revision
                type: object
              phase:
                description: phase is Pending, Running, Completed or Failed.
                maxLength: 32
                type: string
              profile:
                description: profile is the NestedCluster's spec.profile.
                maxLength: 253
                type: string
              series:
                description: |-
                  series is the same for backups of which each continues the data of the one before. An etcd that has come up empty
                  or with older data begins a new series, whose backups push out none of another.
                maxLength: 64
                type: string
              serviceDomain:
                description: serviceDomain is the Cluster's spec.clusterNetwork.serviceDomain.
                maxLength: 253
                type: string
              sizeBytes:
                description: sizeBytes is the size of the archive.
                format: int64
                type: integer
                x-kubernetes-validations:
                - message: must be a whole number
                  rule: self % 1 == 0
              tenantID:
                description: tenantID is the NestedCluster's spec.tenantID. A tenant
                  that comes back has to have it.
                maxLength: 63
                type: string
              version:
                description: version is the Kubernetes release that wrote the data.
                maxLength: 256
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
