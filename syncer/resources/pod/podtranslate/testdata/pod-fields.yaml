# What becomes of each field of a pod's spec. Ask of a new one: does it name an object, an address or an identity of the
# super cluster's, or give power over a node? If a pod is less safe without it, add its name to securityNames in security.go.

# These go down as they are. They concern only the pod itself, or hold fields that are decided in turn.
harmless:
  PodSpec: RestartPolicy ActiveDeadlineSeconds ShareProcessNamespace SecurityContext Hostname HostAliases ReadinessGates
    EnableServiceLinks OS HostUsers SchedulingGates HostnameOverride
  Container: &container Image Command Args WorkingDir Ports Env ResizePolicy RestartPolicy RestartPolicyRules VolumeDevices
    LivenessProbe ReadinessProbe StartupProbe Lifecycle TerminationMessagePath TerminationMessagePolicy SecurityContext
    Stdin StdinOnce TTY
  EphemeralContainerCommon: *container
  EphemeralContainer: EphemeralContainerCommon TargetContainerName
  Volume: Name VolumeSource
  VolumeSource: EmptyDir Secret DownwardAPI ConfigMap Projected Image PersistentVolumeClaim
  EmptyDirVolumeSource: Medium SizeLimit Mode
  SecretVolumeSource: Items DefaultMode Optional DefaultUser
  ConfigMapVolumeSource: LocalObjectReference Items DefaultMode Optional DefaultUser
  DownwardAPIVolumeSource: Items DefaultMode DefaultUser
  ProjectedVolumeSource: Sources DefaultMode DefaultUser
  PersistentVolumeClaimVolumeSource: ReadOnly
  ImageVolumeSource: Reference
  VolumeProjection: Secret DownwardAPI ConfigMap
  SecretProjection: LocalObjectReference Items Optional
  ConfigMapProjection: LocalObjectReference Items Optional
  DownwardAPIProjection: Items
  DownwardAPIVolumeFile: Path FieldRef ResourceFieldRef Mode User
  KeyToPath: Key Path Mode User
  ObjectFieldSelector: APIVersion
  ResourceFieldSelector: ContainerName Resource Divisor
  ContainerPort: Name ContainerPort Protocol HostIP
  EnvFromSource: Prefix ConfigMapRef SecretRef
  ConfigMapEnvSource: LocalObjectReference Optional
  SecretEnvSource: LocalObjectReference Optional
  EnvVar: Name Value ValueFrom
  EnvVarSource: FieldRef ResourceFieldRef ConfigMapKeyRef SecretKeyRef FileKeyRef
  ConfigMapKeySelector: LocalObjectReference Key Optional
  SecretKeySelector: LocalObjectReference Key Optional
  FileKeySelector: VolumeName Path Key Optional
  ContainerResizePolicy: ResourceName RestartPolicy
  ContainerRestartRule: Action ExitCodes
  ContainerRestartRuleOnExitCodes: Operator Values
  # Propagation to the node needs a privileged container.
  VolumeMount: Name ReadOnly RecursiveReadOnly MountPath SubPath MountPropagation SubPathExpr BindMountOptions
  VolumeDevice: Name DevicePath
  Probe: ProbeHandler InitialDelaySeconds TimeoutSeconds PeriodSeconds SuccessThreshold FailureThreshold TerminationGracePeriodSeconds
  ProbeHandler: Exec HTTPGet TCPSocket GRPC
  Lifecycle: PostStart PreStop StopSignal
  LifecycleHandler: Exec HTTPGet TCPSocket Sleep
  ExecAction: Command
  HTTPGetAction: Path Port Scheme HTTPHeaders Protocol
  HTTPHeader: Name Value
  TCPSocketAction: Port
  GRPCAction: Port Service Mode
  SleepAction: Seconds
  SecurityContext: RunAsGroup ReadOnlyRootFilesystem
  PodSecurityContext: RunAsGroup SupplementalGroups SupplementalGroupsPolicy FSGroup FSGroupChangePolicy SELinuxChangePolicy
  SELinuxOptions: Level
  WindowsSecurityContextOptions: RunAsUserName
  SeccompProfile: LocalhostProfile
  AppArmorProfile: LocalhostProfile
  Sysctl: Value
  # The pool's selector comes on top of these.
  NodeAffinity: RequiredDuringSchedulingIgnoredDuringExecution PreferredDuringSchedulingIgnoredDuringExecution
  NodeSelector: NodeSelectorTerms
  NodeSelectorTerm: MatchExpressions MatchFields
  NodeSelectorRequirement: Key Operator Values
  PreferredSchedulingTerm: Weight Preference
  Affinity: PodAffinity PodAntiAffinity
  PodAffinity: RequiredDuringSchedulingIgnoredDuringExecution PreferredDuringSchedulingIgnoredDuringExecution
  PodAntiAffinity: RequiredDuringSchedulingIgnoredDuringExecution PreferredDuringSchedulingIgnoredDuringExecution
  WeightedPodAffinityTerm: Weight PodAffinityTerm
  PodAffinityTerm: TopologyKey
  TopologySpreadConstraint: MaxSkew TopologyKey WhenUnsatisfiable MinDomains NodeAffinityPolicy NodeTaintsPolicy
  Toleration: Operator Value Effect TolerationSeconds
  HostAlias: IP Hostnames
  PodDNSConfigOption: Name Value
  PodReadinessGate: ConditionType
  PodOS: Name
  PodSchedulingGate: Name

# This package changes these.
translated:
  PodSpec: Volumes InitContainers Containers EphemeralContainers DNSPolicy DNSConfig NodeSelector NodeName Affinity Tolerations
    TopologySpreadConstraints ImagePullSecrets SchedulerName PriorityClassName TerminationGracePeriodSeconds
  Container: &translatedContainer EnvFrom VolumeMounts ImagePullPolicy
  EphemeralContainerCommon: *translatedContainer
  ImageVolumeSource: PullPolicy
  LocalObjectReference: Name
  SecretVolumeSource: SecretName
  ObjectFieldSelector: FieldPath
  Affinity: NodeAffinity
  PodAffinityTerm: Namespaces NamespaceSelector MatchLabelKeys MismatchLabelKeys
  TopologySpreadConstraint: MatchLabelKeys
  Toleration: Key
  PodDNSConfig: Nameservers Searches Options

# These go down only with values that the profile, its Pod Security level or its quota allows.
checked:
  PodSpec: HostNetwork HostPID HostIPC RuntimeClassName SetHostnameAsFQDN Resources
  Container: &checkedContainer Name Resources
  EphemeralContainerCommon: *checkedContainer
  ResourceRequirements: Limits Requests
  PersistentVolumeClaimVolumeSource: ClaimName
  ContainerPort: HostPort
  HTTPGetAction: Host
  TCPSocketAction: Host
  SecurityContext: Capabilities Privileged SELinuxOptions WindowsOptions RunAsUser RunAsNonRoot AllowPrivilegeEscalation
    ProcMount SeccompProfile AppArmorProfile
  PodSecurityContext: SELinuxOptions WindowsOptions RunAsUser RunAsNonRoot Sysctls SeccompProfile AppArmorProfile
  Capabilities: Add Drop
  SELinuxOptions: User Role Type
  WindowsSecurityContextOptions: GMSACredentialSpecName GMSACredentialSpec HostProcess
  SeccompProfile: Type
  AppArmorProfile: Type
  Sysctl: Name
  PodAffinityTerm: LabelSelector
  TopologySpreadConstraint: LabelSelector

# The tenant's value never goes down.
replaced:
  PodSpec: ServiceAccountName DeprecatedServiceAccount AutomountServiceAccountToken Subdomain Priority PreemptionPolicy Overhead
    EvictionResponders
  VolumeSource: Ephemeral
  VolumeProjection: ServiceAccountToken

# No pod with one of these runs.
refused:
  PodSpec: ResourceClaims SchedulingGroup
  ResourceRequirements: Claims
  VolumeProjection: ClusterTrustBundle PodCertificate

# Only the Pod Security level privileged allows these.
unconfined:
  VolumeSource: HostPath GCEPersistentDisk AWSElasticBlockStore GitRepo NFS ISCSI Glusterfs RBD FlexVolume Cinder CephFS Flocker
    FC AzureFile VsphereVolume Quobyte AzureDisk PhotonPersistentDisk PortworxVolume ScaleIO StorageOS CSI
