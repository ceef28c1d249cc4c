---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: nestedcontrolplanetemplates.controlplane.cluster.x-k8s.io
spec:
  group: controlplane.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: NestedControlPlaneTemplate
    listKind: NestedControlPlaneTemplateList
    plural: nestedcontrolplanetemplates
    shortNames:
    - ncpt
    singular: nestedcontrolplanetemplate
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: NestedControlPlaneTemplate describes the control planes of a
          ClusterClass.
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
            description: spec holds the template.
            properties:
              template:
                description: template is what each NestedControlPlane is made from.
                properties:
                  metadata:
                    description: metadata holds labels and annotations for the NestedControlPlane.
                    minProperties: 1
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        description: |-
                          annotations is an unstructured key value map stored with a resource that may be
                          set by external tools to store and retrieve arbitrary metadata. They are not
                          queryable and should be preserved when modifying objects.
                          More info: http://kubernetes.io/docs/user-guide/annotations
                        type: object
                      labels:
                        additionalProperties:
                          type: string
                        description: |-
                          labels is a map of string keys and values that can be used to organize and categorize
                          (scope and select) objects. May match selectors of replication controllers
                          and services.
                          More info: http://kubernetes.io/docs/user-guide/labels
                        type: object
                    type: object
                  spec:
                    default: {}
                    description: spec holds the settings. The version and the replicas
                      come from the Cluster's topology.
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
                                description: limits is the most that the container
                                  may use.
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
                                description: limits is the most that the container
                                  may use.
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
                                description: limits is the most that the container
                                  may use.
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
                            description: storage describes the volume that holds the
                              tenant's data. It cannot be changed.
                            properties:
                              sizeGiB:
                                default: 4
                                description: sizeGiB is the size of the volume.
                                format: int32
                                maximum: 1024
                                minimum: 1
                                type: integer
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
                                description: limits is the most that the container
                                  may use.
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
                    type: object
                type: object
            required:
            - template
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
