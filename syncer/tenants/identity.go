package tenants

import (
	"cmp"
	"context"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
)

// wentBackSuffix ends the identity of a tenant that has lost writes.
const wentBackSuffix = "-before-data-loss"

// identityOf returns the identity that a tenant is to have from now on. One that has lost writes gets one that no cluster
// has, which holds its sync until an admin removes it.
func identityOf(t *engine.Tenant) string {
	if errors.Is(t.Status().Health(), engine.ErrWentBack) {
		return string(t.Identity) + wentBackSuffix
	}
	return string(cmp.Or(t.Identity, t.Status().SeenIdentity()))
}

func (r *Registry) storeIdentity(ctx context.Context, nc *infrav1.NestedCluster, identity string) error {
	changed := nc.DeepCopy()
	// The cluster that an admin has accepted has a history of its own.
	if nc.Status.Progress != nil && nc.Annotations[keys.Identity] == "" {
		changed.Status.Progress = nil
		return r.Status().Patch(ctx, changed, lockedPatch(nc))
	}
	metav1.SetMetaDataAnnotation(&changed.ObjectMeta, keys.Identity, identity)
	return r.Patch(ctx, changed, lockedPatch(nc))
}

// progress returns how far a connection, which may be nil, has seen the cluster with that identity come.
func (s *connection) progress(identity types.UID) *infrav1.Progress {
	if s == nil || s.tenant == nil || identity == "" || s.tenant.Identity != identity || s.tenant.Status().Revision() == 0 {
		return nil
	}
	return &infrav1.Progress{Revision: s.tenant.Status().Revision(), Restore: s.tenant.Restore}
}

// outdated reports whether the stored progress would miss the loss of a claim or a namespace.
func outdated(stored *infrav1.Progress, t *engine.Tenant) bool {
	return stored == nil || stored.Restore != t.Restore || stored.Revision < t.Status().DataRevision()
}

// storeProgress keeps what a connection knows before it ends.
func (r *Registry) storeProgress(ctx context.Context, nc *infrav1.NestedCluster, s *connection) error {
	progress := s.progress(types.UID(nc.Annotations[keys.Identity]))
	if progress == nil {
		return nil
	}
	patch := lockedPatch(nc.DeepCopy())
	nc.Status.Progress = progress
	return r.Status().Patch(ctx, nc, patch)
}
