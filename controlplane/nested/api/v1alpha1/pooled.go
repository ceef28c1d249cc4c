package v1alpha1

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

// Unclaimed reports whether the control plane belongs to a pool, and no claim has had it.
func (c *NestedControlPlane) Unclaimed() bool {
	return c.Labels[keys.Pool] != "" && c.Annotations[keys.Unclaimed] == c.Namespace+"/"+c.Name
}

// InUseSince returns when the control plane was claimed from a pool, or when it was created if that is later, as after an
// undelete.
func (c *NestedControlPlane) InUseSince() metav1.Time {
	claimed, err := time.Parse(time.RFC3339, c.Annotations[keys.ClaimedAt])
	if err != nil || claimed.Before(c.CreationTimestamp.Time) {
		return c.CreationTimestamp
	}
	return metav1.NewTime(claimed)
}

// ExpiresAt returns the end of the TTL, or the zero time if there is none.
func (c *NestedControlPlane) ExpiresAt() time.Time {
	if c.Spec.Lifetime.TTLSeconds == 0 {
		return time.Time{}
	}
	return c.InUseSince().Add(time.Duration(c.Spec.Lifetime.TTLSeconds) * time.Second)
}

// ClaimLabels returns the labels that name the control plane's pool and claim. The map is empty if it has no claim.
func (c *NestedControlPlane) ClaimLabels() map[string]string {
	if c.Labels[keys.Claim] == "" {
		return map[string]string{}
	}
	return map[string]string{keys.Pool: c.Labels[keys.Pool], keys.Claim: c.Labels[keys.Claim]}
}

// CheckClaim returns why the pool cannot give the claim a tenant.
func (p *TenantPool) CheckClaim(claim *TenantClaim) error {
	switch template := p.Spec.Template.Spec; {
	case claim.Spec.Profile != template.Profile:
		return fmt.Errorf("the pool %s has the profile %s, and the claim's spec.profile is %s", p.Name, template.Profile, claim.Spec.Profile)
	case claim.Spec.TTLSeconds > 0 && template.Lifetime.DeletionProtection:
		return fmt.Errorf("the tenants of the pool %s are protected, and so cannot have a time to live", p.Name)
	}
	return nil
}
