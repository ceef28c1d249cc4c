package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// NestedControllerManager is the controller manager of a NestedControlPlane, which makes it.
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=nestedcontrollermanagers,shortName=ncm,categories=cluster-api
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Cluster",type=string,JSONPath=`.spec.clusterName`
// +kubebuilder:printcolumn:name="Available",type=string,JSONPath=`.status.conditions[?(@.type=="Available")].status`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Ready",type=integer,JSONPath=`.status.readyReplicas`
// +kubebuilder:printcolumn:name="Version",type=string,JSONPath=`.spec.version`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
type NestedControllerManager struct {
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
func (c *NestedControllerManager) CommonSpec() *ComponentSpec { return &c.Spec }

// CommonStatus implements Component.
func (c *NestedControllerManager) CommonStatus() *ComponentStatus { return &c.Status }

// GetConditions implements Component.
func (c *NestedControllerManager) GetConditions() []metav1.Condition { return c.Status.Conditions }

// SetConditions implements Component.
func (c *NestedControllerManager) SetConditions(all []metav1.Condition) { c.Status.Conditions = all }

// NestedControllerManagerList is a list of NestedControllerManagers.
// +kubebuilder:object:root=true
type NestedControllerManagerList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []NestedControllerManager `json:"items"`
}
