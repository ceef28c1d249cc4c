package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

// Component is one StatefulSet of a control plane. A NestedControlPlane makes its components as a Deployment makes
// ReplicaSets, and undoes edits to them.
// +kubebuilder:object:generate=false
type Component interface {
	metav1.Object
	runtime.Object

	// CommonSpec returns the part of the spec that all components have.
	CommonSpec() *ComponentSpec
	// CommonStatus returns the part of the status that all components have.
	CommonStatus() *ComponentStatus
	// GetConditions returns the conditions.
	GetConditions() []metav1.Condition
	// SetConditions replaces the conditions.
	SetConditions([]metav1.Condition)
}

// ComponentSpec is the wanted state that all components have.
type ComponentSpec struct {
	// clusterName names the Cluster, from which the names of Services and Secrets follow.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot be changed"
	ClusterName string `json:"clusterName,omitempty"`

	// controlPlaneName names the NestedControlPlane, from which the pods' labels follow.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot be changed"
	ControlPlaneName string `json:"controlPlaneName,omitempty"`

	// version is the tag of the component's image.
	// +required
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:Pattern=`^v?[0-9]+[.][0-9]+[.][0-9]+(-[0-9]+)?$`
	Version string `json:"version,omitempty"`

	// certificatesHash is a digest of the Secret that the pods mount. A change replaces them.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	CertificatesHash string `json:"certificatesHash,omitempty"`

	// restartedAt is the time of the last restart that was asked for. A change replaces the pods.
	// +optional
	RestartedAt metav1.Time `json:"restartedAt,omitempty,omitzero"`

	// providerBuild names the build of the provider that may write the pods' template. Another leaves it as it is.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	ProviderBuild string `json:"providerBuild,omitempty"`

	// stopped is true while the component is to have no pod.
	// +optional
	Stopped bool `json:"stopped,omitempty"`

	// candidates is the number of a controller manager's or scheduler's pods that elect a leader. Without it there is one
	// pod and no election.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=15
	Candidates int32 `json:"candidates,omitempty"`

	// featureGates are those of a Kubernetes component.
	// +optional
	// +kubebuilder:validation:MaxProperties=64
	FeatureGates map[string]bool `json:"featureGates,omitempty"`

	// images says where the image comes from.
	// +optional
	Images Images `json:"images,omitempty,omitzero"`

	ComponentSettings `json:",inline"`
}

// ComponentStatus is the observed state of a set of pods.
type ComponentStatus struct {
	// conditions say whether the object is Available, Ready and Paused, and if not, why.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=32
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// observedGeneration is the generation of the spec that this status is about. A new control plane has -1.
	// +optional
	// +kubebuilder:validation:Minimum=-1
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// replicas is the number of pods.
	// +optional
	Replicas *int32 `json:"replicas,omitempty"`

	// readyReplicas is the number of ready pods.
	// +optional
	ReadyReplicas *int32 `json:"readyReplicas,omitempty"`

	// upToDateReplicas is the number of pods that were made from the current spec.
	// +optional
	UpToDateReplicas *int32 `json:"upToDateReplicas,omitempty"`

	// etcd is what only a NestedEtcd reports, and a control plane repeats.
	// +optional
	Etcd EtcdStatus `json:"etcd,omitempty,omitzero"`

	// servedVersion is the newest version of which a pod has been ready.
	// +optional
	// +kubebuilder:validation:MaxLength=32
	ServedVersion string `json:"servedVersion,omitempty"`

	// versions counts the pods by version, oldest first.
	// +optional
	// +listType=map
	// +listMapKey=version
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=100
	Versions []clusterv1.StatusVersion `json:"versions,omitempty"`
}
