package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Restore names the backup that a control plane's data is to be replaced with.
// +kubebuilder:validation:XValidation:rule="has(self.backupName) != has(self.archive)",message="give backupName or archive"
type Restore struct {
	// backupName names a completed NestedBackup in this namespace.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	BackupName string `json:"backupName,omitempty"`

	// archive is a backup that has no NestedBackup here, as in another super cluster.
	// +optional
	Archive *Archive `json:"archive,omitempty"`

	// copy allows another tenant's backup. This tenant then keeps CAs and a token key of its own, and gets none of the
	// other's volumes.
	// +optional
	Copy bool `json:"copy,omitempty"`

	// requestedAt tells one request from the next, so that a backup can be restored twice. No request is carried out twice.
	// +optional
	RequestedAt metav1.Time `json:"requestedAt,omitempty,omitzero"`
}

// RestorePhase is how far a restore has come.
type RestorePhase string

// The phases of a restore.
const (
	// Checking means that the archive is being read. Nothing has been touched.
	Checking RestorePhase = "Checking"
	// Refused means that the archive cannot be used. Nothing has been touched.
	Refused RestorePhase = "Refused"
	// Stopping means that the API server is being stopped.
	Stopping RestorePhase = "Stopping"
	// Replacing means that etcd's data is being replaced.
	Replacing RestorePhase = "Replacing"
	// Resuming means that the control plane is starting on the backup's data.
	Resuming RestorePhase = "Resuming"
	// Restored means that it is over.
	Restored RestorePhase = "Restored"
)

// RestoreStatus reports on the last restore that was asked for.
type RestoreStatus struct {
	// id is a digest of the spec.restore that this is about.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	ID string `json:"id,omitempty"`

	// phase is Checking, Refused, Stopping, Replacing, Resuming or Restored.
	// +optional
	// +kubebuilder:validation:MaxLength=32
	Phase RestorePhase `json:"phase,omitempty"`

	// message says why the archive is refused, or cannot be read yet.
	// +optional
	// +kubebuilder:validation:MaxLength=4096
	Message string `json:"message,omitempty"`

	// archive is what is restored.
	// +optional
	Archive *Archive `json:"archive,omitempty"`

	// appliedID names the last restore that passed its check. No two have the same.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	AppliedID string `json:"appliedID,omitempty"`
}

// Active reports whether a restore has been asked for, and is neither over nor refused.
func (s RestoreStatus) Active() bool {
	return s.Phase != "" && s.Phase != Restored && s.Phase != Refused
}
