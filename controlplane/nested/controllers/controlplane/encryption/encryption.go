// Package encryption turns on encryption at rest, and rewrites what was stored without it.
package encryption

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/async"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/component"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/phase"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/scope"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/health"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/serverconfig"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workloadcluster"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

// Reconciler owns status.encryption.
type Reconciler struct {
	phase.Clients
}

// Decide lets an API server encrypt only when no other would fail to read what it writes.
func (r Reconciler) Decide(ctx context.Context, s *scope.Scope) error {
	status := &s.ControlPlane.Status.Encryption
	if status.Readable {
		return nil
	}
	server, exists := s.Components[names.APIServer].(*v1alpha1.NestedAPIServer)
	hasKey := exists && slices.Contains(server.Spec.Configurations, workload.EncryptionFile)
	if exists && max(server.Spec.Replicas, s.Replicas()) > 1 && (!hasKey || !component.RolledOut(server)) {
		return nil
	}
	status.Readable = true
	// A retained volume holds what this key or none wrote, so only one that is new is known to be all encrypted.
	if !exists && s.ControlPlane.Spec.Restore == nil && !s.HasEarlierData() {
		status.Complete = serverconfig.Encrypted(v1alpha1.Encryption{Disabled: s.ControlPlane.Spec.Encryption.Disabled})
	}
	return r.SaveStatus(ctx, s)
}

// EncryptStored has what was stored in the clear written again, once every API server encrypts.
func (r Reconciler) EncryptStored(_ context.Context, s *scope.Scope) error {
	status, wanted := &s.ControlPlane.Status.Encryption, serverconfig.Encrypted(s.ControlPlane.Spec.Encryption)
	status.Complete = slices.DeleteFunc(slices.Clone(status.Complete), func(resource string) bool { return !slices.Contains(wanted, resource) })
	left := slices.DeleteFunc(slices.Clone(wanted), func(resource string) bool { return slices.Contains(status.Complete, resource) })
	if len(left) == 0 || !status.Readable || !s.Settled() {
		return nil
	}
	err := r.InTenant(s, "encrypt", fmt.Sprint(left, s.ControlPlane.Generation, s.ControlPlane.Status.Restore.AppliedID), func(ctx context.Context, tenant client.Client) error {
		return workloadcluster.Rewrite(ctx, tenant, left)
	})
	switch {
	case err == nil:
		status.Complete = wanted
	case !errors.Is(err, async.ErrPending):
		s.Pending = health.Worse(s.Pending, health.FromError(fmt.Errorf("spec.encryption: encrypting what is stored: %w", err)))
	}
	return nil
}
