package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// TenantPoolSpec says how many tenants a pool keeps ready, and what they are like.
type TenantPoolSpec struct {
	// size is how many unclaimed tenants the pool keeps. With 0, every claim gets a cold start.
	// +required
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=500
	Size int32 `json:"size"`

	// template is what each tenant is made from. A change replaces the unclaimed tenants, and leaves the claimed ones alone.
	// +required
	Template TenantTemplate `json:"template"`
}

// TenantTemplate describes the tenants of a pool.
type TenantTemplate struct {
	// spec holds the settings. Its lifetime, sleep and backup take effect at the claim.
	// +required
	Spec TenantTemplateSpec `json:"spec"`
}

// TenantTemplateSpec holds a NestedCluster's profile and a NestedControlPlane's settings.
// +kubebuilder:validation:XValidation:rule="!has(self.serviceAccountIssuer)",message="tenants cannot share an issuer: set it on a claimed tenant",fieldPath=".serviceAccountIssuer"
// +kubebuilder:validation:XValidation:rule="!has(self.expose) || !(has(self.expose.ingress) || has(self.expose.gateway) || self.expose.?nodePort.?port.hasValue() || self.expose.?loadBalancer.?host.hasValue())",message="tenants cannot share an ingress, a gateway, a node port or a load balancer's host: set it on a claimed tenant",fieldPath=".expose"
type TenantTemplateSpec struct {
	// profile names the TenantProfile that says what the tenants may do in the super cluster.
	// +optional
	// +kubebuilder:default=default
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
	Profile string `json:"profile,omitempty"`

	// version is the Kubernetes release to run, such as v1.34.3.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^v1[.](3[3-9]|[4-9][0-9]|[1-9][0-9]{2})[.](0|[1-9][0-9]{0,3})$')",message="must be a Kubernetes release of the form vMAJOR.MINOR.PATCH, v1.33.0 or later"
	Version string `json:"version,omitempty"`

	// replicas is the number of API servers, and up to 3 that of controller managers and schedulers.
	// +optional
	// +kubebuilder:default=1
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=15
	Replicas *int32 `json:"replicas,omitempty"`

	Settings `json:",inline"`
}

// TenantPoolStatus counts a pool's unclaimed tenants.
type TenantPoolStatus struct {
	// conditions has Ready, which is true when the pool has as many ready tenants as its size.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=32
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// observedGeneration is the generation of the spec that this status is about. It is -1 until there is a status.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// ready is how many tenants can be claimed now.
	// +optional
	// +kubebuilder:default=0
	Ready int32 `json:"ready,omitempty"`
}

// TenantPool keeps whole tenants ready in its namespace, so that a TenantClaim gets one at once.
// +kubebuilder:object:root=true
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 40",message="a pool's name has at most 40 characters"
// +kubebuilder:resource:path=tenantpools,categories=cluster-api
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Size",type=integer,JSONPath=`.spec.size`
// +kubebuilder:printcolumn:name="Ready",type=integer,JSONPath=`.status.ready`
// +kubebuilder:printcolumn:name="Profile",type=string,JSONPath=`.spec.template.spec.profile`
// +kubebuilder:printcolumn:name="Version",type=string,JSONPath=`.spec.template.spec.version`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
type TenantPool struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec is the wanted state.
	// +required
	Spec TenantPoolSpec `json:"spec"`

	// status is the observed state.
	// +optional
	// +kubebuilder:default={"observedGeneration":-1}
	Status TenantPoolStatus `json:"status,omitempty,omitzero"`
}

// GetConditions returns the conditions.
func (p *TenantPool) GetConditions() []metav1.Condition { return p.Status.Conditions }

// SetConditions replaces the conditions.
func (p *TenantPool) SetConditions(all []metav1.Condition) { p.Status.Conditions = all }

// TenantPoolList is a list of TenantPools.
// +kubebuilder:object:root=true
type TenantPoolList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []TenantPool `json:"items"`
}
