package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Reasons for which a TenantClaim is not Ready, beside NameTaken, WaitingForCluster and ReconcileFailed.
const (
	// PoolNotFoundReason means that the claim's namespace has no such pool.
	PoolNotFoundReason = "PoolNotFound"
	// ClaimRefusedReason means that the claim does not fit its pool, or names a tenant that is not its own.
	ClaimRefusedReason = "Refused"
	// TenantNotReadyReason means that the tenant is starting, asleep or failing.
	TenantNotReadyReason = "TenantNotReady"
)

// TenantClaimSpec asks a pool for one tenant. It cannot be changed.
// +kubebuilder:validation:XValidation:rule="self.pool == oldSelf.pool && self.profile == oldSelf.profile && self.?ttlSeconds == oldSelf.?ttlSeconds",message="cannot be changed: edit the tenant's own objects"
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.clusterName) || (has(self.clusterName) && self.clusterName == oldSelf.clusterName)",message="cannot be changed once it is set",fieldPath=".clusterName"
type TenantClaimSpec struct {
	// pool names a TenantPool in this namespace.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=40
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	Pool string `json:"pool,omitempty"`

	// profile must be that of the pool's template. The claim's writer needs the right to use it.
	// +optional
	// +kubebuilder:default=default
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Profile string `json:"profile,omitempty"`

	// ttlSeconds takes the place of the template's lifetime.ttlSeconds. It counts from when the claim gets its tenant.
	// +optional
	// +kubebuilder:validation:Minimum=1
	TTLSeconds int32 `json:"ttlSeconds,omitempty"`

	// clusterName is the name of the tenant's Cluster, NestedCluster and NestedControlPlane. Leave it out: the manager sets
	// it. A claim that is created with it, as by an undelete, gets only a tenant that is labelled with the claim's name.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	ClusterName string `json:"clusterName,omitempty"`
}

// TenantClaimStatus reports on a claim and its tenant.
type TenantClaimStatus struct {
	// conditions has Ready, which is true when the claim has a tenant whose pods can run and whose DNS answers.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=32
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// observedGeneration is the generation of the spec that this status is about. It is -1 until there is a status.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// reserved is the one tenant that the manager may give to this claim. The claim has it once spec.clusterName is the same.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Reserved string `json:"reserved,omitempty"`
}

// TenantClaim takes a tenant from a TenantPool, and gives it a name. The claim and its tenant are deleted together.
// +kubebuilder:object:root=true
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="a tenant's name has at most 63 characters"
// +kubebuilder:resource:path=tenantclaims,categories=cluster-api
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Pool",type=string,JSONPath=`.spec.pool`
// +kubebuilder:printcolumn:name="Cluster",type=string,JSONPath=`.spec.clusterName`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
type TenantClaim struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec is the wanted state.
	// +required
	Spec TenantClaimSpec `json:"spec,omitempty,omitzero"`

	// status is the observed state.
	// +optional
	// +kubebuilder:default={"observedGeneration":-1}
	Status TenantClaimStatus `json:"status,omitempty,omitzero"`
}

// Bound reports whether the manager has given the claim the tenant in spec.clusterName.
func (c *TenantClaim) Bound() bool {
	return c.Spec.ClusterName != "" && c.Spec.ClusterName == c.Status.Reserved
}

// GetConditions returns the conditions.
func (c *TenantClaim) GetConditions() []metav1.Condition { return c.Status.Conditions }

// SetConditions replaces the conditions.
func (c *TenantClaim) SetConditions(all []metav1.Condition) { c.Status.Conditions = all }

// TenantClaimList is a list of TenantClaims.
// +kubebuilder:object:root=true
type TenantClaimList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []TenantClaim `json:"items"`
}
