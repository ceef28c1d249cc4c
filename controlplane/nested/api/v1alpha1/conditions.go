package v1alpha1

// Conditions of a NestedControlPlane and of each component, beside Cluster API's Paused.
const (
	// AvailableCondition is true while the object does its job, if need be with fewer or older pods than are wanted.
	AvailableCondition = "Available"
	// ReadyCondition is true when the spec is in effect: every pod exists, is up to date and is ready.
	ReadyCondition = "Ready"
)

// Conditions of a NestedControlPlane alone, beside Cluster API's RollingOut, ScalingUp, ScalingDown and Deleting.
const (
	// CertificatesAvailableCondition is true when the authorities are usable and every certificate is current.
	CertificatesAvailableCondition = "CertificatesAvailable"
	// EtcdAvailableCondition mirrors the NestedEtcd's Available.
	EtcdAvailableCondition = "EtcdAvailable"
	// APIServerAvailableCondition mirrors the NestedAPIServer's Available.
	APIServerAvailableCondition = "APIServerAvailable"
	// ControllerManagerAvailableCondition mirrors the NestedControllerManager's Available.
	ControllerManagerAvailableCondition = "ControllerManagerAvailable"
	// SchedulerAvailableCondition mirrors the NestedScheduler's Available. It is absent without a scheduler.
	SchedulerAvailableCondition = "SchedulerAvailable"
	// ExposedCondition is true when all that spec.expose asks for has an address. It is absent if nothing is asked.
	ExposedCondition = "Exposed"
	// BackedUpCondition is false when the schedule is invalid or the last backup failed. It is absent with neither.
	BackedUpCondition = "BackedUp"
	// RotatingCondition is true while keys are being replaced.
	RotatingCondition = "Rotating"
)

// Reasons for which Available or Ready is false.
const (
	// WaitingForClusterReason means that no Cluster owns the control plane yet.
	WaitingForClusterReason = "WaitingForCluster"
	// WaitingForComponentReason means that a component which has to come first is not up yet.
	WaitingForComponentReason = "WaitingForComponent"
	// StartingReason means that pods are being started or replaced, and that nothing is known to be wrong.
	StartingReason = "Starting"
	// PodRefusedReason means that the super cluster does not admit a pod or its claim, as by a quota or pod security.
	PodRefusedReason = "PodRefused"
	// VolumeNotBoundReason means that a pod's claim has no volume.
	VolumeNotBoundReason = "VolumeNotBound"
	// UnschedulableReason means that no node takes a pod.
	UnschedulableReason = "Unschedulable"
	// ImagePullFailedReason means that a pod's image cannot be had.
	ImagePullFailedReason = "ImagePullFailed"
	// CrashingReason means that a pod's process exits.
	CrashingReason = "Crashing"
	// PodNotReadyReason means that a pod does not become ready, or has ceased to be, for any other cause.
	PodNotReadyReason = "PodNotReady"
	// AsleepReason means that the tenant sleeps.
	AsleepReason = "Asleep"
	// StoppedReason means that a component has no pod, because the tenant sleeps or is being restored.
	StoppedReason = "Stopped"
	// RestoringReason means that the data is being replaced.
	RestoringReason = "Restoring"
	// RestoreRefusedReason means that the backup in spec.restore cannot be used.
	RestoreRefusedReason = "RestoreRefused"
	// ResizingReason means that etcd's members are being added, replaced or removed.
	ResizingReason = "Resizing"
	// QuorumLostReason means that too few of etcd's members are left for it to work.
	QuorumLostReason = "QuorumLost"
	// QuotaExceededReason means that etcd refuses writes, and that compacting it has not made room.
	QuotaExceededReason = "QuotaExceeded"
	// WaitingForTurnReason means that other control planes are moving to a new provider first.
	WaitingForTurnReason = "WaitingForTurn"
	// TooManyDeletedTenantsReason means that a new tenant waits until its namespace keeps fewer deleted ones.
	TooManyDeletedTenantsReason = "TooManyDeletedTenants"
	// NameTakenReason means that an object of the needed name exists and belongs to someone else.
	NameTakenReason = "NameTaken"
	// ReconcileFailedReason means that the spec could not be put into effect; the message has the error.
	ReconcileFailedReason = "ReconcileFailed"
)
