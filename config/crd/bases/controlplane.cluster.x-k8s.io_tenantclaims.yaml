---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: tenantclaims.controlplane.cluster.x-k8s.io
spec:
  group: controlplane.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: TenantClaim
    listKind: TenantClaimList
    plural: tenantclaims
    singular: tenantclaim
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.pool
      name: Pool
      type: string
    - jsonPath: .spec.clusterName
      name: Cluster
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Status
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
        description: TenantClaim takes a tenant from a TenantPool, and gives it a
          name. The claim and its tenant are deleted together.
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
                description: |-
                  clusterName is the name of the tenant's Cluster, NestedCluster and NestedControlPlane. Leave it out: the manager sets
                  it. A claim that is created with it, as by an undelete, gets only a tenant that is labelled with the claim's name.
                maxLength: 63
                minLength: 1
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
              pool:
                description: pool names a TenantPool in this namespace.
                maxLength: 40
                minLength: 1
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
              profile:
                default: default
                description: profile must be that of the pool's template. The claim's
                  writer needs the right to use it.
                maxLength: 253
                minLength: 1
                type: string
              ttlSeconds:
                description: ttlSeconds takes the place of the template's lifetime.ttlSeconds.
                  It counts from when the claim gets its tenant.
                format: int32
                maximum: 2147483647
                minimum: 1
                type: integer
                x-kubernetes-validations:
                - message: must be a whole number
                  rule: self % 1 == 0
            required:
            - pool
            type: object
            x-kubernetes-validations:
            - message: 'cannot be changed: edit the tenant''s own objects'
              rule: self.pool == oldSelf.pool && self.profile == oldSelf.profile &&
                self.?ttlSeconds == oldSelf.?ttlSeconds
            - fieldPath: .clusterName
              message: cannot be changed once it is set
              rule: '!has(oldSelf.clusterName) || (has(self.clusterName) && self.clusterName
                == oldSelf.clusterName)'
          status:
            default:
              observedGeneration: -1
            description: status is the observed state.
            properties:
              conditions:
                description: conditions has Ready, which is true when the claim has
                  a tenant whose pods can run and whose DNS answers.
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
              reserved:
                description: reserved is the one tenant that the manager may give
                  to this claim. The claim has it once spec.clusterName is the same.
                maxLength: 63
                type: string
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: a tenant's name has at most 63 characters
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}
