---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  labels:
    cluster.x-k8s.io/v1beta2: v1alpha1
  name: targets.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: Target
    listKind: TargetList
    plural: targets
    shortNames:
    - ntg
    singular: target
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.version
      name: Version
      type: string
    - jsonPath: .status.nodes
      name: Nodes
      type: integer
    - jsonPath: .status.pods
      name: Pods
      type: integer
    - jsonPath: .status.free.cpu
      name: Free CPU
      type: string
    - jsonPath: .status.free.memory
      name: Free Memory
      type: string
    - jsonPath: .status.conditions[?(@.type=="Drained")].status
      name: Drained
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Target is another super cluster, in which the tenants whose profile
          allows it may run pods.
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
            description: TargetSpec says how another super cluster is reached.
            properties:
              drain:
                description: drain keeps new pods away, and evicts those that are
                  there within their disruption budgets.
                type: boolean
              graceSeconds:
                description: graceSeconds is how long it may be silent before tenants
                  see its nodes as not ready. Absent, it is 40.
                format: int32
                maximum: 86400
                minimum: 10
                type: integer
                x-kubernetes-validations:
                - message: must be a whole number
                  rule: self % 1 == 0
              kubeconfigSecret:
                description: |-
                  kubeconfigSecret names a Secret in the provider's namespace. Its key "value" holds a kubeconfig that embeds a CA, and
                  a token or a client certificate. A change to it is taken up within seconds.
                maxLength: 253
                minLength: 1
                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                type: string
              routed:
                description: |-
                  routed says that its pods and those of this cluster, and of every other routed target, reach each other under their
                  own addresses. Otherwise a Service there leads only to the pods there, and tenants' API servers must be exposed.
                type: boolean
            required:
            - kubeconfigSecret
            type: object
          status:
            default:
              observedGeneration: -1
            description: TargetStatus is what was last seen of the cluster.
            properties:
              conditions:
                description: conditions are Ready, Reachable and Drained.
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
                maxItems: 8
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              free:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: ^[+-]?([0-9]{1,30}(\.[0-9]{0,30})?|\.[0-9]{1,30})([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                  x-kubernetes-int-or-string: true
                description: free is what those nodes can allocate, less what all
                  pods on them request.
                type: object
              identity:
                description: |-
                  identity is the UID of its namespace kube-system, from when it was first ready. Nothing is synced with a cluster
                  that has another.
                type: string
              nodes:
                description: nodes counts those that are ready and not cordoned.
                format: int32
                maximum: 2147483647
                minimum: -2147483648
                type: integer
                x-kubernetes-validations:
                - message: must be a whole number
                  rule: self % 1 == 0
              observedGeneration:
                description: observedGeneration is the generation that the conditions
                  are about.
                format: int64
                type: integer
                x-kubernetes-validations:
                - message: must be a whole number
                  rule: self % 1 == 0
              pods:
                default: 0
                description: pods counts the tenants' unfinished pods there.
                format: int32
                maximum: 2147483647
                minimum: -2147483648
                type: integer
                x-kubernetes-validations:
                - message: must be a whole number
                  rule: self % 1 == 0
              ranges:
                description: ranges are its addresses, which no isolated tenant may
                  dial.
                properties:
                  hosts:
                    description: hosts holds its nodes and its API server.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  pods:
                    description: pods are the ranges that its nodes name.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  services:
                    description: services holds its cluster IPs.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              version:
                description: version is its API server's.
                type: string
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: metadata.name must have at most 40 characters and no dot, as it
            goes before its nodes' names
          rule: size(self.metadata.name) <= 40 && !self.metadata.name.contains('.')
    served: true
    storage: true
    subresources:
      status: {}
