package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// NestedScheduler is the optional scheduler of a NestedControlPlane, which makes it.
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=nestedschedulers,shortName=nsched,categories=cluster-api
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Cluster",type=string,JSONPath=`.spec.clusterName`
// +kubebuilder:printcolumn:name="Available",type=string,JSONPath=`.status.conditions[?(@.type=="Available")].status`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Ready",type=integer,JSONPath=`.status.readyReplicas`
// +kubebuilder:printcolumn:name="Version",type=string,JSONPath=`.spec.version`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
type NestedScheduler struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec is the wanted state.
	// +required
	Spec ComponentSpec `json:"spec,omitempty,omitzero"`

	// status is the observed state.
	// +optional
	Status ComponentStatus `json:"status,omitempty,omitzero"`
}

// CommonSpec implements Component.
func (c *NestedScheduler) CommonSpec() *ComponentSpec { return &c.Spec }

// CommonStatus implements Component.
func (c *NestedScheduler) CommonStatus() *ComponentStatus { return &c.Status }

// GetConditions implements Component.
func (c *NestedScheduler) GetConditions() []metav1.Condition { return c.Status.Conditions }

// SetConditions implements Component.
func (c *NestedScheduler) SetConditions(all []metav1.Condition) { c.Status.Conditions = all }

// NestedSchedulerList is a list of NestedSchedulers.
// +kubebuilder:object:root=true
type NestedSchedulerList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []NestedScheduler `json:"items"`
}
