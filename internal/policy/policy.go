// Package policy turns a TenantProfile into decisions. It reads nothing that a tenant could forge, and calls no server.
package policy

import (
	"fmt"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
)

// Policy is what one profile allows.
type Policy struct {
	// Profile is the profile's name, for messages.
	Profile string
	infrav1.TenantProfileSpec
}

// For returns the profile's policy.
func For(profile *infrav1.TenantProfile) Policy {
	return Policy{Profile: profile.Name, TenantProfileSpec: profile.Spec}
}

// Refusal is the reason, for the tenant to read, why an object is not copied to the super cluster.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Refuse formats a Refusal.
func Refuse(format string, args ...any) error {
	return Refusal(fmt.Sprintf(format, args...))
}

// Forbid returns a Refusal that names the field and the profile.
func (p Policy) Forbid(field, what string) error {
	return Refuse("%s: profile %q does not allow %s", field, p.Profile, what)
}
