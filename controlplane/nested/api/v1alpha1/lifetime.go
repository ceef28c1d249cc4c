package v1alpha1

// Lifetime says when a tenant may be deleted, and what is left of it.
// +kubebuilder:validation:XValidation:rule="!has(self.ttlSeconds) || !has(self.deletionProtection) || !self.deletionProtection",message="a protected tenant cannot have a time to live"
type Lifetime struct {
	// deletionProtection has the super cluster refuse to delete the Cluster, the NestedCluster and the control plane.
	// +optional
	DeletionProtection bool `json:"deletionProtection,omitempty"`

	// volumes is Retain to keep etcd's claims, the keys and the tenant's volumes when the tenant is deleted. The default
	// is Delete.
	// +optional
	// +kubebuilder:validation:Enum=Delete;Retain
	Volumes DeletionPolicy `json:"volumes,omitempty"`

	// ttlSeconds is the age of the control plane at which its Cluster is deleted.
	// +optional
	// +kubebuilder:validation:Minimum=1
	TTLSeconds int32 `json:"ttlSeconds,omitempty"`
}

// DeletionPolicy says whether data goes with the object that stands for it.
type DeletionPolicy string

// The deletion policies.
const (
	DeletePolicy DeletionPolicy = "Delete"
	RetainPolicy DeletionPolicy = "Retain"
)

// Sleep says when a tenant falls asleep.
type Sleep struct {
	// afterIdleSeconds is how long no user must have made a request.
	// +required
	// +kubebuilder:validation:Minimum=10
	AfterIdleSeconds int32 `json:"afterIdleSeconds,omitempty"`
}
