package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

// NestedControlPlaneTemplateSpec holds the template.
type NestedControlPlaneTemplateSpec struct {
	// template is what each NestedControlPlane is made from.
	// +required
	Template NestedControlPlaneTemplateResource `json:"template"`
}

// NestedControlPlaneTemplateResource is a NestedControlPlane without what a Cluster's topology gives.
type NestedControlPlaneTemplateResource struct {
	// metadata holds labels and annotations for the NestedControlPlane.
	// +optional
	ObjectMeta clusterv1.ObjectMeta `json:"metadata,omitempty,omitzero"`

	// spec holds the settings. The version and the replicas come from the Cluster's topology.
	// +optional
	// +kubebuilder:default={}
	Spec Settings `json:"spec,omitempty,omitzero"`
}

// NestedControlPlaneTemplate describes the control planes of a ClusterClass.
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=nestedcontrolplanetemplates,shortName=ncpt,categories=cluster-api
// +kubebuilder:printcolumn:name="Etcd",type=integer,JSONPath=`.spec.template.spec.etcd.replicas`
// +kubebuilder:printcolumn:name="TTL",type=integer,JSONPath=`.spec.template.spec.lifetime.ttlSeconds`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type NestedControlPlaneTemplate struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec holds the template.
	// +required
	Spec NestedControlPlaneTemplateSpec `json:"spec"`
}

// NestedControlPlaneTemplateList is a list of NestedControlPlaneTemplates.
// +kubebuilder:object:root=true
type NestedControlPlaneTemplateList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []NestedControlPlaneTemplate `json:"items"`
}
