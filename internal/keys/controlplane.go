package keys

// Annotations on the pods of a control plane. A change of any replaces the pod.
const (
	// Version is the version of the component that the pod runs.
	Version = Prefix + "version"
	// CertificatesHash is a digest of the Secret that the pod mounts.
	CertificatesHash = Prefix + "certificates-hash"
	// RestartedAt is the time of the last restart that was asked for.
	RestartedAt = Prefix + "restarted-at"
)

// ServingCertificateHash annotates an API server's pod with a digest of its serving certificate. A change makes the
// kubelet refresh the mounted file at once, and does not replace the pod.
const ServingCertificateHash = Prefix + "touched"

// Asleep puts a NestedControlPlane's tenant to sleep, and removing it wakes the tenant. On the Deployment of its DNS it
// holds the number of replicas to go back to.
const Asleep = Prefix + "asleep"

// KeepPods is the value of Asleep that stops only the control plane. Any other value stops the tenant's pods too.
const KeepPods = "keep-pods"

// Annotations that a NestedControlPlane's spec.lifetime puts on the Cluster and the NestedCluster.
const (
	// Protected has the super cluster refuse the object's deletion.
	Protected = Prefix + "protected"
	// RetainVolumes has the syncer keep the tenant's volumes when the NestedCluster is deleted.
	RetainVolumes = Prefix + "retain-volumes"
)

// Restore names, on a NestedControlPlane, the restore that was last carried out. On a claim's copy it names the restore
// after which the tenant was last known to have the claim.
const Restore = Prefix + "restore"

// Keys of backups.
const (
	// Scheduled labels the NestedBackups that a schedule made, and may delete.
	Scheduled = Prefix + "scheduled"
	// ArchiveFinalizer keeps a NestedBackup until its archive is deleted.
	ArchiveFinalizer = Prefix + "archive"
)
