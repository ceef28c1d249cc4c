package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// NestedAPIServerSpec is the wanted state of a tenant's API server.
type NestedAPIServerSpec struct {
	ComponentSpec `json:",inline"`

	// replicas is the number of pods.
	// +required
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=15
	Replicas int32 `json:"replicas,omitempty"`

	// serviceCIDRs are the default Service ranges, one for each IP family.
	// +required
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=2
	// +kubebuilder:validation:items:MaxLength=64
	ServiceCIDRs []string `json:"serviceCIDRs,omitempty"`

	// serviceAccountIssuers are the issuers whose tokens are accepted. The first is that of new tokens.
	// +required
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=8
	// +kubebuilder:validation:items:MaxLength=512
	ServiceAccountIssuers []string `json:"serviceAccountIssuers,omitempty"`

	// etcdServers are the URLs of an external etcd.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MaxLength=512
	EtcdServers []string `json:"etcdServers,omitempty"`

	// etcdPrefix is the tenant's part of an external etcd.
	// +optional
	// +kubebuilder:validation:MaxLength=512
	EtcdPrefix string `json:"etcdPrefix,omitempty"`

	// configurations name the optional files that the pods' Secret has. Each has a flag of its own.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=8
	// +kubebuilder:validation:items:MaxLength=64
	Configurations []string `json:"configurations,omitempty"`

	// auditLog has the audit events written to standard output.
	// +optional
	AuditLog bool `json:"auditLog,omitempty"`
}

// NestedAPIServer is the API server of a NestedControlPlane, which makes it.
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=nestedapiservers,shortName=napi,categories=cluster-api
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Cluster",type=string,JSONPath=`.spec.clusterName`
// +kubebuilder:printcolumn:name="Available",type=string,JSONPath=`.status.conditions[?(@.type=="Available")].status`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Ready",type=integer,JSONPath=`.status.readyReplicas`
// +kubebuilder:printcolumn:name="Version",type=string,JSONPath=`.spec.version`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
type NestedAPIServer struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec is the wanted state.
	// +required
	Spec NestedAPIServerSpec `json:"spec,omitempty,omitzero"`

	// status is the observed state.
	// +optional
	Status ComponentStatus `json:"status,omitempty,omitzero"`
}

// CommonSpec implements Component.
func (c *NestedAPIServer) CommonSpec() *ComponentSpec { return &c.Spec.ComponentSpec }

// CommonStatus implements Component.
func (c *NestedAPIServer) CommonStatus() *ComponentStatus { return &c.Status }

// GetConditions implements Component.
func (c *NestedAPIServer) GetConditions() []metav1.Condition { return c.Status.Conditions }

// SetConditions implements Component.
func (c *NestedAPIServer) SetConditions(all []metav1.Condition) { c.Status.Conditions = all }

// NestedAPIServerList is a list of NestedAPIServers.
// +kubebuilder:object:root=true
type NestedAPIServerList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []NestedAPIServer `json:"items"`
}
