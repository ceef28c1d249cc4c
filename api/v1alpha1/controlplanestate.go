package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Suspension is why nothing is synced for a tenant.
// +kubebuilder:validation:Enum=Asleep;KeepingPods;Restoring
type Suspension string

// The reasons for which a control plane suspends its tenant's sync.
const (
	// SuspendedAsleep also stops the tenant's pods.
	SuspendedAsleep Suspension = "Asleep"
	// SuspendedKeepingPods is a sleep that leaves the tenant's pods running.
	SuspendedKeepingPods Suspension = "KeepingPods"
	// SuspendedRestoring leaves the tenant's pods running.
	SuspendedRestoring Suspension = "Restoring"
)

// ControlPlaneState is what the manager tells the syncer about a tenant's NestedControlPlane.
type ControlPlaneState struct {
	// internalAddresses are the cluster IPs at which the API server answers on port 443. The syncer and the tenant's pods
	// use them, and leave the Cluster's endpoint to users.
	// +required
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=2
	// +kubebuilder:validation:items:MaxLength=45
	InternalAddresses []string `json:"internalAddresses"`

	// scheduler is true if the control plane has a scheduler. A pod is then copied only after that scheduler has bound it.
	// +optional
	Scheduler bool `json:"scheduler,omitempty"`

	// suspended is set while nothing is to be synced.
	// +optional
	Suspended Suspension `json:"suspended,omitempty"`

	// asleepSince is when the present sleep began, if it keeps the tenant's pods.
	// +optional
	AsleepSince metav1.Time `json:"asleepSince,omitempty,omitzero"`

	// wakerPort is the tenant's port of the waker, at which its pods reach the API server's address during such a sleep.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	WakerPort int32 `json:"wakerPort,omitempty"`

	// resumedAt is when the tenant was created, was last restored, or woke from a sleep that stopped its pods.
	// +optional
	ResumedAt metav1.Time `json:"resumedAt,omitempty,omitzero"`

	// restoreID changes whenever the manager puts older data into etcd.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	RestoreID string `json:"restoreID,omitempty"`

	// tokenKeyID is a digest of the public key of the tenant's tokens. When it changes, the syncer gives pods new tokens.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	TokenKeyID string `json:"tokenKeyID,omitempty"`
}

// IsSet reports whether the manager has written the state.
func (s ControlPlaneState) IsSet() bool { return len(s.InternalAddresses) > 0 }

// SleepRecord is what the syncer knows of a sleep that keeps the tenant's pods.
type SleepRecord struct {
	// since is the status.controlPlane.asleepSince of that sleep.
	// +required
	Since metav1.Time `json:"since"`

	// pods is a digest of the state in which the tenant last saw its pods.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	Pods string `json:"pods,omitempty"`

	// rules is a digest of the profile and the addresses by which those pods were confined.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	Rules string `json:"rules,omitempty"`

	// wakeReason, once set, has the manager wake the tenant.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	WakeReason string `json:"wakeReason,omitempty"`
}
