package cmdutil

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/inspect/tenant"
	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
)

// ControlPlane is like Tenant, but also requires that the tenant has a NestedControlPlane, and is not waiting in a pool.
func (f *Factory) ControlPlane(ctx context.Context, name string) (client.Client, *tenant.Tenant, error) {
	super, t, err := f.Tenant(ctx, name)
	if err != nil {
		return nil, nil, err
	}
	if !t.HasControlPlane() {
		return nil, nil, fmt.Errorf("tenant %q has no NestedControlPlane", name)
	}
	return super, t, t.CheckClaimed()
}

// PatchControlPlane reads a tenant's NestedControlPlane, and patches the fields that mutate changes. It returns the client
// that it used and the tenant's key.
func (f *Factory) PatchControlPlane(ctx context.Context, name string, mutate func(*controlplanev1.NestedControlPlane) error) (client.Client, client.ObjectKey, error) {
	super, t, err := f.ControlPlane(ctx, name)
	if err != nil {
		return nil, client.ObjectKey{}, err
	}
	changed := t.ControlPlane.DeepCopy()
	if err := mutate(changed); err != nil {
		return nil, client.ObjectKey{}, err
	}
	return super, t.NamespacedName(), super.Patch(ctx, changed, client.MergeFrom(&t.ControlPlane))
}
