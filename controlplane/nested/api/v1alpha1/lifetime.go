package v1alpha1

// Lifetime says when a tenant may be deleted, and what is left of it.
// +kubebuilder:validation:XValidation:rule="!has(self.ttlSeconds) || !has(self.deletionProtection) || !self.deletionProtection",message="a protected tenant cannot have a time to live"
type Lifetime struct {
	// deletionProtection has the super cluster refuse to delete the Cluster, the NestedCluster, the control plane and their
	// namespace.
	// +optional
	DeletionProtection bool `json:"deletionProtection,omitempty"`

	// volumes is Retain to keep a deleted tenant's data until it is purged. With Delete, the default, it is kept for the
	// profile's retentionSeconds.
	// +optional
	// +kubebuilder:validation:Enum=Delete;Retain
	Volumes DeletionPolicy `json:"volumes,omitempty"`

	// ttlSeconds is how long after its creation, or after its claim from a pool, a tenant is deleted. Nothing of it is kept, unless
	// volumes is Retain or the deletion comes more than a minute late, as when an older tenant is given a TTL.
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

	// keepPods stops only the control plane. The tenant's pods, Services and DNS go on serving, and wake it when they need it.
	// +optional
	KeepPods bool `json:"keepPods,omitempty"`
}
