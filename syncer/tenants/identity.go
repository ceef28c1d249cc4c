package tenants

import (
	"context"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
)

// replacedMessage tells an admin why a tenant whose data is not what was synced has stopped, and what to do.
func replacedMessage(why error) string {
	return fmt.Sprintf("Nothing is synced, as %v. Restore its etcd; or remove the annotation %s, "+
		"which deletes every pod and volume that the API server does not know", why, keys.Identity)
}

// storeIdentity records the first cluster that a tenant's connection sees.
func (r *Registry) storeIdentity(ctx context.Context, nc *infrav1.NestedCluster, identity types.UID) error {
	changed := nc.DeepCopy()
	// The cluster that an admin has accepted has a history of its own.
	if nc.Status.Progress != nil {
		changed.Status.Progress = nil
		return r.Status().Patch(ctx, changed, lockedPatch(nc))
	}
	metav1.SetMetaDataAnnotation(&changed.ObjectMeta, keys.Identity, string(identity))
	changed.Spec.DataLossDetected = false
	return r.Patch(ctx, changed, lockedPatch(nc))
}

// storeDataLoss stops a tenant's sync until an admin acts. Its revision will catch up, so the loss must be remembered.
func (r *Registry) storeDataLoss(ctx context.Context, nc *infrav1.NestedCluster) error {
	changed := nc.DeepCopy()
	changed.Spec.DataLossDetected = true
	return r.Patch(ctx, changed, lockedPatch(nc))
}

// migrateDataLoss turns v0.1's mark of lost writes, a suffix on the identity, into the field. It reports whether it did.
func migrateDataLoss(nc *infrav1.NestedCluster, cluster *clusterv1.Cluster) bool {
	// Until the manager has been upgraded too, a syncer of v0.1 can still connect, and only the suffix stops it.
	if awaitsManager(nc, cluster) {
		return false
	}
	identity, marked := strings.CutSuffix(nc.Annotations[keys.Identity], "-before-data-loss")
	if marked {
		nc.Annotations[keys.Identity], nc.Spec.DataLossDetected = identity, true
	}
	return marked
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
