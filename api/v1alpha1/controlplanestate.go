package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Suspension is why nothing is synced for a tenant.
// +kubebuilder:validation:Enum=Asleep;Restoring
type Suspension string

// The reasons for which a control plane suspends its tenant's sync.
const (
	// SuspendedAsleep also stops the tenant's pods.
	SuspendedAsleep Suspension = "Asleep"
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

	// resumedAt is when the tenant was created, last woke or was last restored.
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
