package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// NestedEtcdSpec is the wanted state of a tenant's etcd.
type NestedEtcdSpec struct {
	ComponentSpec `json:",inline"`

	// storage describes each member's volume.
	// +optional
	// +kubebuilder:default={}
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot be changed"
	Storage Storage `json:"storage,omitempty,omitzero"`
}

// NestedEtcd is the etcd of a NestedControlPlane, which makes it.
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=nestedetcds,shortName=netcd,categories=cluster-api
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Cluster",type=string,JSONPath=`.spec.clusterName`
// +kubebuilder:printcolumn:name="Available",type=string,JSONPath=`.status.conditions[?(@.type=="Available")].status`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Ready",type=integer,JSONPath=`.status.readyReplicas`
// +kubebuilder:printcolumn:name="Version",type=string,JSONPath=`.spec.version`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
type NestedEtcd struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec is the wanted state.
	// +required
	Spec NestedEtcdSpec `json:"spec,omitempty,omitzero"`

	// status is the observed state.
	// +optional
	Status ComponentStatus `json:"status,omitempty,omitzero"`
}

// CommonSpec implements Component.
func (c *NestedEtcd) CommonSpec() *ComponentSpec { return &c.Spec.ComponentSpec }

// CommonStatus implements Component.
func (c *NestedEtcd) CommonStatus() *ComponentStatus { return &c.Status }

// GetConditions implements Component.
func (c *NestedEtcd) GetConditions() []metav1.Condition { return c.Status.Conditions }

// SetConditions implements Component.
func (c *NestedEtcd) SetConditions(all []metav1.Condition) { c.Status.Conditions = all }

// NestedEtcdList is a list of NestedEtcds.
// +kubebuilder:object:root=true
type NestedEtcdList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []NestedEtcd `json:"items"`
}
