---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: deletedtenantrecords.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    kind: DeletedTenantRecord
    listKind: DeletedTenantRecordList
    plural: deletedtenantrecords
    singular: deletedtenantrecord
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.namespace
      name: Namespace
      type: string
    - jsonPath: .spec.clusterName
      name: Cluster
      type: string
    - jsonPath: .spec.deletedAt
      name: Deleted
      type: date
    - jsonPath: .spec.expiresAt
      name: Expires
      type: string
    - jsonPath: .status.message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          DeletedTenantRecord stands for the kept data of one deleted tenant, and has the tenant's id as its name. It outlasts the
          tenant's namespace, and is made again if it is deleted. The annotation nested.cluster.x-k8s.io/purge on it purges the data.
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
            description: DeletedTenantSpec says whose data is kept, and until when.
            properties:
              clusterName:
                description: clusterName is the name of the Cluster.
                maxLength: 253
                minLength: 1
                type: string
              deletedAt:
                description: deletedAt is when the tenant was deleted.
                format: date-time
                maxItems: 0
                minItems: 1
                pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}(\.[0-9]+)?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                type: string
              expiresAt:
                description: expiresAt is when the data is purged. Absent, it is kept
                  until someone purges it.
                format: date-time
                maxItems: 0
                minItems: 1
                pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}(\.[0-9]+)?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                type: string
              manifests:
                description: |-
                  manifests is a List, in JSON, of the NestedCluster, the NestedControlPlane and the Cluster. Creating them brings the
                  tenant back.
                maxLength: 1048576
                type: string
              namespace:
                description: namespace is the Cluster's. Only a tenant in a namespace
                  of this name gets the data.
                maxLength: 63
                minLength: 1
                type: string
              namespaceLabels:
                additionalProperties:
                  type: string
                description: namespaceLabels are those that the namespace had, for
                  when it has to be made again.
                type: object
              targets:
                description: targets are the Targets in which the tenant may have
                  volumes.
                items:
                  maxLength: 253
                  type: string
                maxItems: 1024
                type: array
                x-kubernetes-list-type: set
              uid:
                description: uid is the NestedCluster's. It tells one deletion of
                  a tenant from the next.
                type: string
            required:
            - clusterName
            - namespace
            type: object
          status:
            description: DeletedTenantStatus reports on a purge.
            properties:
              message:
                description: message says what the purge waits for.
                maxLength: 4096
                type: string
              purging:
                description: purging is true once the tenant cannot be brought back
                  any more.
                type: boolean
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
