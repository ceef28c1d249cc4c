---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  labels:
    cluster.x-k8s.io/v1beta2: v1alpha1
  name: cellclasses.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: CellClass
    listKind: CellClassList
    plural: cellclasses
    shortNames:
    - ncc
    singular: cellclass
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.cells
      name: Cells
      type: integer
    - jsonPath: .status.warm
      name: Warm
      type: integer
    - jsonPath: .status.hourlyCost
      name: $/h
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
        description: CellClass says where and how pods get VMs of their own. Deleting
          it ends them.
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
            description: |-
              CellClassSpec says where and how VMs are launched. A change affects only the VMs launched after it, and
              replaces the warm ones.
            properties:
              aws:
                description: aws launches the VMs in EC2.
                properties:
                  credentialsSecret:
                    description: |-
                      credentialsSecret names a Secret in the provider's namespace with the keys AWS_ACCESS_KEY_ID,
                      AWS_SECRET_ACCESS_KEY and, optionally, AWS_SESSION_TOKEN. Absent, the SDK's default chain is used.
                    maxLength: 253
                    type: string
                  endpoint:
                    description: endpoint replaces the URL of every AWS API that the
                      node calls.
                    maxLength: 512
                    pattern: ^https?://[^\s]+$
                    type: string
                  endpointCA:
                    description: endpointCA holds the PEM certificates that the endpoint
                      is verified with. Absent, the system's are used.
                    maxLength: 65536
                    type: string
                  identityCertificate:
                    description: identityCertificate holds AWS's RSA-2048 certificate
                      for the region, in PEM. The common regions' are built in.
                    maxLength: 16384
                    type: string
                  instanceProfile:
                    description: instanceProfile is the name of the VMs' instance
                      profile, with which the kubelet pulls from ECR.
                    maxLength: 128
                    type: string
                  kmsKey:
                    description: kmsKey encrypts the disk. Absent, the account's default
                      key does.
                    maxLength: 2048
                    type: string
                  publicIP:
                    description: publicIP gives each VM a public address.
                    type: boolean
                  region:
                    description: region is the AWS region.
                    maxLength: 32
                    pattern: ^[a-z0-9-]+$
                    type: string
                    x-kubernetes-validations:
                    - message: cannot change, or running VMs would be lost; make another
                        class
                      rule: self == oldSelf
                  securityGroups:
                    description: securityGroups are the ids of the groups that every
                      VM has, beside the one made for its tenant.
                    items:
                      maxLength: 64
                      type: string
                    maxItems: 4
                    type: array
                    x-kubernetes-list-type: set
                  subnets:
                    description: subnets are the ids of the subnets that VMs go in,
                      all in one VPC.
                    items:
                      maxLength: 64
                      type: string
                    maxItems: 16
                    minItems: 1
                    type: array
                    x-kubernetes-list-type: set
                required:
                - region
                - subnets
                type: object
              bootTimeoutSeconds:
                default: 600
                description: bootTimeoutSeconds is how long a VM has to take up its
                  pod. One that has not even called the node is replaced.
                format: int32
                maximum: 7200
                minimum: 1
                type: integer
                x-kubernetes-validations:
                - message: must be a whole number
                  rule: self % 1 == 0
              cloudInit:
                description: cloudInit is a cloud-config document or a script that
                  runs before the agent starts. It is not secret.
                maxLength: 8192
                type: string
                x-kubernetes-validations:
                - message: 'must begin with #cloud-config or #!'
                  rule: self.startsWith('#cloud-config') || self.startsWith('#!')
              disk:
                default: {}
                description: disk is the VM's only disk. It is deleted with the VM.
                properties:
                  encrypted:
                    default: true
                    description: encrypted has the cloud encrypt the disk. GCE always
                      does.
                    type: boolean
                  sizeGiB:
                    default: 20
                    description: sizeGiB is the size for pods that ask for none. A
                      pod's ephemeral storage is added to it.
                    format: int32
                    maximum: 16384
                    minimum: 1
                    type: integer
                    x-kubernetes-validations:
                    - message: must be a whole number
                      rule: self % 1 == 0
                type: object
              gce:
                description: gce launches the VMs in Google Compute Engine.
                properties:
                  credentialsSecret:
                    description: |-
                      credentialsSecret names a Secret in the provider's namespace with a service account's key as credentials.json.
                      Absent, Application Default Credentials are used.
                    maxLength: 253
                    type: string
                  diskType:
                    description: diskType is the disk's, such as pd-balanced. Absent,
                      the machine series decides.
                    maxLength: 63
                    pattern: ^[a-z][-a-z0-9]*$
                    type: string
                  endpoint:
                    description: endpoint replaces the scheme and host of every Google
                      API that the node calls.
                    maxLength: 512
                    pattern: ^https?://[^\s]+$
                    type: string
                  endpointCA:
                    description: endpointCA holds the PEM certificates that the endpoint
                      is verified with. Absent, the system's are used.
                    maxLength: 65536
                    type: string
                  gvnic:
                    description: gvnic gives each VM Google's virtual NIC, which its
                      image must support. Absent, its machine series decides.
                    type: boolean
                  kmsKey:
                    description: kmsKey is the name of the Cloud KMS key that encrypts
                      the disk. Absent, one of Google's does.
                    maxLength: 2048
                    type: string
                  metadata:
                    additionalProperties:
                      type: string
                    description: metadata is added to each VM's. It is not secret.
                    maxProperties: 32
                    type: object
                    x-kubernetes-validations:
                    - message: 'user-data is the node''s to write: use spec.cloudInit'
                      rule: '!(''user-data'' in self) && !(''user-data-encoding''
                        in self)'
                  networkTags:
                    description: networkTags are those that every VM has, beside the
                      one made for its tenant.
                    items:
                      maxLength: 63
                      pattern: ^[a-z]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    maxItems: 16
                    type: array
                    x-kubernetes-list-type: set
                  project:
                    description: project is the id of the project that has the VMs.
                    maxLength: 128
                    pattern: ^[a-z][-a-z0-9.:]*$
                    type: string
                    x-kubernetes-validations:
                    - message: cannot change, or running VMs would be lost; make another
                        class
                      rule: self == oldSelf
                  publicIP:
                    description: publicIP gives each VM a public address.
                    type: boolean
                  region:
                    description: region is the subnetwork's.
                    maxLength: 32
                    pattern: ^[a-z0-9-]+$
                    type: string
                    x-kubernetes-validations:
                    - message: cannot change, or running VMs would be lost; make another
                        class
                      rule: self == oldSelf
                  serviceAccount:
                    description: |-
                      serviceAccount is the email address of the VMs' service account. A VM with none could not prove who it is. It
                      needs no role.
                    maxLength: 254
                    pattern: ^[^\s@]+@[^\s@]+$
                    type: string
                  subnetwork:
                    description: subnetwork is the name of the project's subnetwork
                      that VMs go in. Each takes two addresses of its primary range.
                    maxLength: 63
                    pattern: ^[a-z][-a-z0-9]*$
                    type: string
                  zones:
                    description: zones are those of the region that VMs go in.
                    items:
                      maxLength: 40
                      pattern: ^[a-z0-9-]+$
                      type: string
                    maxItems: 8
                    minItems: 1
                    type: array
                    x-kubernetes-list-type: set
                required:
                - project
                - region
                - serviceAccount
                - subnetwork
                - zones
                type: object
                x-kubernetes-validations:
                - fieldPath: .zones
                  message: must be in the region
                  rule: self.zones.all(z, z.startsWith(self.region + '-'))
              images:
                description: images are what the VMs boot, one for each architecture.
                  The first serves pods that ask for none.
                items:
                  description: CellImage is what a VM of one architecture boots.
                  properties:
                    architecture:
                      description: architecture is the image's.
                      enum:
                      - amd64
                      - arm64
                      type: string
                    bundleSHA256:
                      description: bundleSHA256 is the bundle's digest. A VM runs
                        nothing from a bundle that has another.
                      pattern: ^[0-9a-f]{64}$
                      type: string
                    bundleURL:
                      description: bundleURL is where the VM fetches the agent, containerd
                        and the kubelet, unless the image has them.
                      maxLength: 2048
                      pattern: ^https?://[^\s]+$
                      type: string
                    id:
                      description: id is the cloud's name for an image with cloud-init,
                        systemd, curl and iptables.
                      maxLength: 256
                      minLength: 1
                      type: string
                  required:
                  - architecture
                  - bundleSHA256
                  - bundleURL
                  - id
                  type: object
                maxItems: 2
                minItems: 1
                type: array
                x-kubernetes-list-map-keys:
                - architecture
                x-kubernetes-list-type: map
              limits:
                default: {}
                description: limits bound what the class may have running at once.
                properties:
                  cells:
                    default: 20
                    description: cells is the most VMs.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                    x-kubernetes-validations:
                    - message: must be a whole number
                      rule: self % 1 == 0
                  hourlyCost:
                    description: hourlyCost is the most that the VMs' prices may add
                      up to. Disks and traffic are not counted.
                    pattern: ^[0-9]{1,6}(\.[0-9]{1,6})?$
                    type: string
                type: object
              nodeAddress:
                description: |-
                  nodeAddress is the HOST:PORT at which a VM reaches the cell node. It must outlast the VMs, so give that of a Service of
                  your own, as an upgrade with clusterctl makes the provider's Services anew. A class with a tunnel has none.
                maxLength: 260
                pattern: ^([A-Za-z0-9.-]+|\[[0-9a-fA-F:]+\]):[0-9]{1,5}$
                type: string
              proxy:
                description: proxy is how a VM fetches its bundle and its images.
                properties:
                  except:
                    description: except lists the hosts, domains and CIDRs that are
                      dialled directly.
                    items:
                      maxLength: 253
                      pattern: ^[A-Za-z0-9.:/*_-]+$
                      type: string
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: set
                  url:
                    description: url is the proxy's, for both HTTP and HTTPS.
                    maxLength: 512
                    pattern: ^https?://[^\s@]+$
                    type: string
                type: object
              registries:
                description: registries gives image registries mirrors and private
                  CAs.
                items:
                  description: CellRegistry says how a VM reaches an image registry.
                  properties:
                    ca:
                      description: ca holds PEM certificates that are trusted for
                        the registry and its mirrors.
                      maxLength: 16384
                      type: string
                    host:
                      description: host is the registry's, as in an image's name,
                        or _default for every other.
                      maxLength: 260
                      pattern: ^(_default|[A-Za-z0-9][A-Za-z0-9.-]*(:[0-9]{1,5})?)$
                      type: string
                    mirrors:
                      description: mirrors are URLs that are tried in order, before
                        the registry itself.
                      items:
                        maxLength: 512
                        pattern: ^https?://[^\s]+$
                        type: string
                      maxItems: 8
                      type: array
                      x-kubernetes-list-type: atomic
                  required:
                  - host
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys:
                - host
                x-kubernetes-list-type: map
              spot:
                description: spot launches spot VMs for pods that do not say otherwise.
                type: boolean
              tags:
                additionalProperties:
                  type: string
                description: tags are added to all that is made in the cloud. In GCE
                  they are labels of the VM and its disk.
                maxProperties: 32
                type: object
                x-kubernetes-validations:
                - message: keys under nested.cluster.x-k8s.io/ are reserved
                  rule: self.all(k, !k.startsWith('nested.cluster.x-k8s.io/'))
              tunnel:
                description: |-
                  tunnel is for a cluster that the VMs have no route to. The node dials each VM, at its public address if it has
                  one, and Service traffic goes both ways through that connection.
                type: boolean
              types:
                description: types are the machine types that may be launched. Absent,
                  all may.
                items:
                  maxLength: 317
                  minLength: 1
                  pattern: ^[^*]*\*?[^*]*$
                  type: string
                maxItems: 128
                type: array
                x-kubernetes-list-type: set
              warm:
                description: warm are VMs that are booted ahead of their pods. They
                  count against the limits, and give way to pods there.
                items:
                  description: WarmPool is a number of VMs that wait for pods.
                  properties:
                    count:
                      description: count is how many wait, as far as the class's limits
                        allow.
                      format: int32
                      maximum: 100
                      minimum: 0
                      type: integer
                      x-kubernetes-validations:
                      - message: must be a whole number
                        rule: self % 1 == 0
                    diskGiB:
                      description: diskGiB is the size of the disk. Absent, it is
                        the class's.
                      format: int32
                      maximum: 16384
                      minimum: 1
                      type: integer
                      x-kubernetes-validations:
                      - message: must be a whole number
                        rule: self % 1 == 0
                    images:
                      description: images are pulled, with no credentials, before
                        the VM counts as warm.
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
                  - count
                  - type
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-type: atomic
            required:
            - images
            type: object
            x-kubernetes-validations:
            - message: 'must name a cloud: set aws or gce'
              rule: has(self.aws) != has(self.gce)
            - message: the cloud cannot change, or running VMs would be lost; make
                another class
              rule: has(self.aws) == has(oldSelf.aws)
            - message: 'must have either nodeAddress or tunnel: true'
              rule: has(self.nodeAddress) != (has(self.tunnel) && self.tunnel)
          status:
            description: CellClassStatus reports whether the class can launch VMs.
            properties:
              cells:
                description: cells is the number of VMs.
                format: int32
                maximum: 2147483647
                minimum: -2147483648
                type: integer
                x-kubernetes-validations:
                - message: must be a whole number
                  rule: self % 1 == 0
              conditions:
                description: conditions has Ready, which is false while the cloud
                  refuses the class's settings or credentials.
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
              hourlyCost:
                description: hourlyCost is the sum of their prices.
                pattern: ^[0-9]{1,6}(\.[0-9]{1,6})?$
                type: string
              warm:
                description: warm is the number of those that are ready for a pod.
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
        - message: metadata.name must have at most 63 characters
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}
