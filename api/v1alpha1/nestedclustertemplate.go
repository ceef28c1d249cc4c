package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

// NestedClusterTemplateSpec holds the template.
type NestedClusterTemplateSpec struct {
	// template is what each NestedCluster starts from.
	// +required
	Template NestedClusterTemplateResource `json:"template"`
}

// NestedClusterTemplateResource is a NestedCluster without an identity.
type NestedClusterTemplateResource struct {
	// metadata holds labels and annotations for each NestedCluster.
	// +optional
	ObjectMeta clusterv1.ObjectMeta `json:"metadata,omitempty,omitzero"`

	// spec holds the settings of each NestedCluster.
	// +optional
	// +kubebuilder:default={}
	Spec NestedClusterSettings `json:"spec,omitempty"`
}

// NestedClusterTemplate is what a ClusterClass makes NestedClusters from.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=cluster-api,shortName=nct
// +kubebuilder:metadata:labels="cluster.x-k8s.io/v1beta2=v1alpha1"
// +kubebuilder:printcolumn:name="Profile",type=string,JSONPath=`.spec.template.spec.profile`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type NestedClusterTemplate struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +required
	Spec NestedClusterTemplateSpec `json:"spec"`
}

// NestedClusterTemplateList is a list of NestedClusterTemplates.
// +kubebuilder:object:root=true
type NestedClusterTemplateList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []NestedClusterTemplate `json:"items"`
}
