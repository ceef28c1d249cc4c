---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  labels:
    cluster.x-k8s.io/v1beta2: v1alpha1
  name: cells.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: Cell
    listKind: CellList
    plural: cells
    shortNames:
    - ncell
    singular: cell
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.pod.name
      name: Pod
      type: string
    - jsonPath: .spec.tenant
      name: Tenant
      type: string
    - jsonPath: .status.launch.type
      name: Type
      type: string
    - jsonPath: .status.launch.zone
      name: Zone
      type: string
    - jsonPath: .status.launch.market
      name: Market
      type: string
    - jsonPath: .status.launch.price
      name: Price
      type: string
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.cost
      name: Cost
      priority: 1
      type: string
    - jsonPath: .spec.pod.namespace
      name: Namespace
      priority: 1
      type: string
    - jsonPath: .spec.class
      name: Class
      priority: 1
      type: string
    - jsonPath: .status.instance.id
      name: Instance
      priority: 1
      type: string
    - jsonPath: .status.message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          Cell is the record of one pod's VM, and has that pod's UID for a name, or of a warm VM. The cell node makes it.
          Deleting it ends the VM.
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
            description: CellSpec names the pod that a cell serves.
            properties:
              class:
                description: class is the CellClass.
                maxLength: 63
                type: string
              pod:
                description: pod is the pod in the super cluster.
                properties:
                  name:
                    description: name is the pod's.
                    maxLength: 253
                    type: string
                  namespace:
                    description: namespace is the pod's.
                    maxLength: 63
                    type: string
                  uid:
                    description: uid is the pod's.
                    type: string
                required:
                - name
                - namespace
                - uid
                type: object
              tenant:
                description: tenant is the NAMESPACE/NAME of that tenant's NestedCluster.
                maxLength: 317
                type: string
              tenantID:
                description: tenantID is the id of the pod's tenant. The super cluster's
                  own pods have none.
                maxLength: 63
                type: string
              warm:
                description: warm takes the place of pod in a Cell of a class's pool.
                  Its VM goes to the Cell of the pod that claims it.
                properties:
                  diskGiB:
                    description: diskGiB is the size of the disk. Absent, it is the
                      class's.
                    format: int32
                    maximum: 16384
                    minimum: 1
                    type: integer
                    x-kubernetes-validations:
                    - message: must be a whole number
                      rule: self % 1 == 0
                  images:
                    description: images are pulled, with no credentials, before the
                      VM counts as warm.
                    items:
                      maxLength: 512
                      pattern: ^[A-Za-z0-9][-A-Za-z0-9_.:/@]*$
                      type: string
                    maxItems: 16
                    type: array
                    x-kubernetes-list-type: set
                  spot:
                    description: spot chooses the market. Absent, the class does.
                    type: boolean
                  type:
                    description: type is the machine type.
                    maxLength: 63
                    pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                    type: string
                required:
                - type
                type: object
            required:
            - class
            type: object
            x-kubernetes-validations:
            - message: a cell serves one pod in its life
              rule: self == oldSelf
            - message: must have either pod or warm
              rule: has(self.pod) != has(self.warm)
          status:
            description: CellStatus is all that the node remembers of a VM.
            properties:
              agentKey:
                description: agentKey is the digest of the public key that the VM
                  enrolled with. No other is accepted afterwards.
                maxLength: 128
                type: string
              attempts:
                description: attempts counts the launches that were tried.
                format: int32
                maximum: 2147483647
                minimum: -2147483648
                type: integer
                x-kubernetes-validations:
                - message: must be a whole number
                  rule: self % 1 == 0
              claimedBy:
                description: claimedBy is the Cell that is taking a warm VM.
                maxLength: 253
                type: string
              cost:
                description: cost is the launch's price for the VM's time. It lags
                  by up to 15 minutes, and is whole once there is an endTime.
                pattern: ^[0-9]{1,6}(\.[0-9]{1,6})?$
                type: string
              endTime:
                description: endTime is when the VM was known to be gone.
                format: date-time
                maxItems: 0
                minItems: 1
                pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}(\.[0-9]+)?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                type: string
              instance:
                description: instance is the VM, as the cloud describes it.
                properties:
                  hostIP:
                    description: hostIP is the VM's own private address.
                    maxLength: 45
                    type: string
                  id:
                    description: id is the cloud's.
                    maxLength: 256
                    type: string
                  peers:
                    description: |-
                      peers is the range of the other cells, if the cloud's firewall knows a tenant's VM only by its hostIP. The pod
                      calls them from that address.
                    maxLength: 49
                    type: string
                  podIP:
                    description: podIP is the VM's second private address, which the
                      pod has.
                    maxLength: 45
                    type: string
                  providerID:
                    description: providerID is the VM's name as a Node would have
                      it.
                    maxLength: 512
                    type: string
                  publicIP:
                    description: publicIP is the VM's public address, if its class
                      gives one.
                    maxLength: 45
                    type: string
                  region:
                    description: region is the VM's.
                    maxLength: 64
                    type: string
                required:
                - id
                type: object
              launch:
                description: launch is stored before the cloud is called, and stays
                  unless the cloud is known to have made no VM for it.
                properties:
                  architecture:
                    description: architecture is the type's.
                    enum:
                    - amd64
                    - arm64
                    type: string
                  diskGiB:
                    description: diskGiB is the least size of the disk.
                    format: int32
                    maximum: 2147483647
                    minimum: -2147483648
                    type: integer
                    x-kubernetes-validations:
                    - message: must be a whole number
                      rule: self % 1 == 0
                  market:
                    description: market is how the VM is paid for.
                    enum:
                    - on-demand
                    - spot
                    type: string
                  price:
                    description: price is what the VM costs for an hour.
                    pattern: ^[0-9]{1,6}(\.[0-9]{1,6})?$
                    type: string
                  priceEstimated:
                    description: priceEstimated says that the cloud gave no price,
                      so that it was reckoned from the type's size.
                    type: boolean
                  size:
                    description: size is the type's.
                    properties:
                      cpus:
                        description: cpus counts vCPUs.
                        format: int64
                        type: integer
                        x-kubernetes-validations:
                        - message: must be a whole number
                          rule: self % 1 == 0
                      gpus:
                        description: gpus counts NVIDIA's.
                        format: int64
                        type: integer
                        x-kubernetes-validations:
                        - message: must be a whole number
                          rule: self % 1 == 0
                      memoryMiB:
                        description: memoryMiB is the nominal memory.
                        format: int64
                        type: integer
                        x-kubernetes-validations:
                        - message: must be a whole number
                          rule: self % 1 == 0
                    required:
                    - cpus
                    - memoryMiB
                    type: object
                  subnet:
                    description: subnet is the subnet in that zone.
                    maxLength: 256
                    type: string
                  time:
                    description: time is when the request was first made, or when
                      the warm VM was claimed.
                    format: date-time
                    maxItems: 0
                    minItems: 1
                    pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}(\.[0-9]+)?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                    type: string
                  token:
                    description: token makes the request safe to repeat, and tags
                      the VM.
                    maxLength: 64
                    type: string
                  tunnel:
                    description: tunnel says that the node dials the VM, and carries
                      its Service traffic.
                    type: boolean
                  type:
                    description: type is the machine type.
                    maxLength: 64
                    type: string
                  zone:
                    description: zone is the availability zone.
                    maxLength: 64
                    type: string
                required:
                - architecture
                - diskGiB
                - market
                - price
                - subnet
                - time
                - token
                - type
                - zone
                type: object
              message:
                description: message says why a pool's Cell is not warm. That of a
                  pod's is on the pod.
                maxLength: 1024
                type: string
              reclaimTime:
                description: reclaimTime is when the cloud will take a spot VM back.
                format: date-time
                maxItems: 0
                minItems: 1
                pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}(\.[0-9]+)?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                type: string
              state:
                description: state sums up the rest.
                enum:
                - Pending
                - Launching
                - Booting
                - Warm
                - Running
                - Unreachable
                - Terminating
                type: string
              warmCell:
                description: warmCell is the Cell that had the VM before, if it came
                  from a pool. The VM still calls by that name.
                maxLength: 253
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
