---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: nestedcontrolplanes.controlplane.cluster.x-k8s.io
spec:
  group: controlplane.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: NestedControlPlane
    listKind: NestedControlPlaneList
    plural: nestedcontrolplanes
    shortNames:
    - ncp
    singular: nestedcontrolplane
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.labels['cluster\.x-k8s\.io/cluster-name']
      name: Cluster
      type: string
    - jsonPath: .status.conditions[?(@.type=="Available")].status
      name: Available
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Status
      type: string
    - jsonPath: .spec.replicas
      name: Desired
      type: integer
    - jsonPath: .status.readyReplicas
      name: Ready
      type: integer
    - jsonPath: .status.upToDateReplicas
      name: Up-to-date
      type: integer
    - jsonPath: .spec.version
      name: Version
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Paused")].status
      name: Paused
      priority: 1
      type: string
    - jsonPath: .spec.controlPlaneEndpoint.host
      name: Endpoint
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: NestedControlPlane is a Kubernetes control plane that runs as
          pods in its own namespace.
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
              apiServer:
                description: apiServer configures the tenant's API server.
                properties:
                  resources:
                    description: resources are those of the component's container.
                      When given, they replace the default requests as a whole.
                    properties:
                      limits:
                        additionalProperties:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                        description: limits is the most that the container may use.
                        maxProperties: 8
                        type: object
                      requests:
                        additionalProperties:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                        description: requests is what the container is guaranteed.
                        maxProperties: 8
                        type: object
                    type: object
                type: object
              controlPlaneEndpoint:
                description: |-
                  controlPlaneEndpoint is where users and Cluster API reach the API server. Left empty, it becomes the address of the
                  API server's Service. Give it at creation if you forward an address of your own to that Service: the serving
                  certificate and the kubeconfig then name it.
                minProperties: 1
                properties:
                  host:
                    description: host is the hostname on which the API server is serving.
                    maxLength: 512
                    minLength: 1
                    type: string
                  port:
                    description: port is the port on which the API server is serving.
                    format: int32
                    maximum: 65535
                    minimum: 1
                    type: integer
                type: object
                x-kubernetes-validations:
                - message: needs a port, and a host that is a DNS name or an IP address
                  rule: has(self.host) && has(self.port) && self.host.matches('^[-a-zA-Z0-9.:]+$')
              controllerManager:
                description: controllerManager configures the tenant's controller
                  manager.
                properties:
                  resources:
                    description: resources are those of the component's container.
                      When given, they replace the default requests as a whole.
                    properties:
                      limits:
                        additionalProperties:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                        description: limits is the most that the container may use.
                        maxProperties: 8
                        type: object
                      requests:
                        additionalProperties:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                        description: requests is what the container is guaranteed.
                        maxProperties: 8
                        type: object
                    type: object
                type: object
              etcd:
                default: {}
                description: etcd configures the tenant's etcd.
                properties:
                  resources:
                    description: resources are those of the component's container.
                      When given, they replace the default requests as a whole.
                    properties:
                      limits:
                        additionalProperties:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                        description: limits is the most that the container may use.
                        maxProperties: 8
                        type: object
                      requests:
                        additionalProperties:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                        description: requests is what the container is guaranteed.
                        maxProperties: 8
                        type: object
                    type: object
                  storage:
                    default: {}
                    description: storage describes the volume that holds the tenant's
                      data. It cannot be changed.
                    properties:
                      sizeGiB:
                        default: 4
                        description: sizeGiB is the size of the volume.
                        format: int32
                        maximum: 1024
                        minimum: 1
                        type: integer
                      storageClassName:
                        description: storageClassName names a StorageClass of the
                          super cluster. Without it, the default class is used.
                        maxLength: 253
                        minLength: 1
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                    type: object
                type: object
              replicas:
                default: 1
                description: replicas is the number of API servers.
                format: int32
                maximum: 15
                minimum: 1
                type: integer
              rollout:
                description: rollout schedules a restart of the control plane.
                minProperties: 1
                properties:
                  after:
                    description: after is a time, in RFC 3339 form, at which the pods
                      of every older component are replaced.
                    format: date-time
                    type: string
                type: object
              scheduler:
                description: |-
                  scheduler, when present, gives the tenant a scheduler of its own; {} is enough. Without one, the super cluster's
                  scheduler places the tenant's pods.
                properties:
                  resources:
                    description: resources are those of the component's container.
                      When given, they replace the default requests as a whole.
                    properties:
                      limits:
                        additionalProperties:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                        description: limits is the most that the container may use.
                        maxProperties: 8
                        type: object
                      requests:
                        additionalProperties:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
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
              version:
                description: version is the Kubernetes release to run, such as v1.34.3.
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
            - fieldPath: .etcd.storage
              message: cannot be changed
              rule: self.etcd.storage == oldSelf.etcd.storage
            - fieldPath: .controlPlaneEndpoint
              message: cannot be changed once it is set
              rule: '!has(oldSelf.controlPlaneEndpoint) || (has(self.controlPlaneEndpoint)
                && self.controlPlaneEndpoint == oldSelf.controlPlaneEndpoint)'
          status:
            description: status is the observed state.
            properties:
              availableReplicas:
                description: availableReplicas is the number of API servers that serve
                  requests.
                format: int32
                type: integer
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
              externalManagedControlPlane:
                description: 'externalManagedControlPlane is always true: no Node
                  stands for the control plane.'
                type: boolean
              initialization:
                description: initialization tells Cluster API how far the first start
                  has come.
                minProperties: 1
                properties:
                  controlPlaneInitialized:
                    description: controlPlaneInitialized becomes true when the API
                      server first accepts requests, and stays so.
                    type: boolean
                type: object
              observedGeneration:
                description: observedGeneration is the generation of the spec that
                  this status is about.
                format: int64
                minimum: 1
                type: integer
              readyReplicas:
                description: readyReplicas is the number of ready pods.
                format: int32
                type: integer
              replicas:
                description: replicas is the number of pods.
                format: int32
                type: integer
              selector:
                description: selector selects the API server's pods, in the form of
                  a label query.
                maxLength: 4096
                type: string
              serviceAccountIssuers:
                description: serviceAccountIssuers are the issuers whose tokens are
                  accepted. The first is that of new tokens.
                items:
                  maxLength: 512
                  type: string
                maxItems: 8
                type: array
                x-kubernetes-list-type: atomic
              serviceCIDRs:
                description: 'serviceCIDRs are the tenant''s default Service ranges:
                  the super cluster''s, as they were at creation.'
                items:
                  maxLength: 64
                  type: string
                maxItems: 2
                type: array
                x-kubernetes-list-type: atomic
              upToDateReplicas:
                description: upToDateReplicas is the number of pods that were made
                  from the current spec.
                format: int32
                type: integer
              version:
                description: version is the oldest Kubernetes release that an API
                  server runs.
                maxLength: 256
                type: string
              versions:
                description: versions counts the pods by version, oldest first.
                items:
                  description: StatusVersion groups version-related status information.
                  properties:
                    replicas:
                      description: replicas is the number of replicas at this version.
                      format: int32
                      minimum: 1
                      type: integer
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
      scale:
        labelSelectorPath: .status.selector
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
      status: {}
