package tenants

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/shard"
)

// A tenant moves when its shard label changes. Its status says which shard may write for it, so that two never do.

// handOverPoll is how soon it is noticed that a shard which has yet to let go of a tenant has no leader.
const handOverPoll = 5 * time.Second

// handOver lets go of a tenant whose label names another shard.
func (r *Registry) handOver(ctx context.Context, request ctrl.Request, nc *infrav1.NestedCluster) (ctrl.Result, error) {
	last := r.connection(request)
	r.disconnect(request)
	if nc.Status.Shard.Name != r.Shard || nc.Labels[keys.Shard] == "" {
		return ctrl.Result{}, nil
	}
	changed, next := nc.DeepCopy(), nc.Labels[keys.Shard]
	changed.Status.Shard = infrav1.ShardStatus{Name: next, Arriving: true}
	changed.Status.Progress = cmp.Or(last.progress(types.UID(nc.Annotations[keys.Identity])), nc.Status.Progress)
	setCondition(changed, infrav1.ReadyCondition, false, infrav1.MovingReason, fmt.Sprintf("Waiting for a syncer of the shard %q. Its pods run on", next))
	return ctrl.Result{}, r.Status().Patch(ctx, changed, lockedPatch(nc))
}

// takeOver claims a tenant that no other shard is writing for.
func (r *Registry) takeOver(ctx context.Context, nc *infrav1.NestedCluster) (ctrl.Result, error) {
	changed := nc.DeepCopy()
	changed.Status.Shard = infrav1.ShardStatus{Name: r.Shard, Arriving: true}
	if former := nc.Status.Shard.Name; former != "" {
		if led, err := shard.Led(ctx, r.Live, r.Namespace, former); err != nil {
			return ctrl.Result{}, err
		} else if led {
			return ctrl.Result{RequeueAfter: handOverPoll}, nil
		}
	} else {
		// It is new, or its status is: after an upgrade, or from a backup.
		var namespaces corev1.NamespaceList
		if err := r.Live.List(ctx, &namespaces, client.MatchingLabels{keys.Tenant: nc.Spec.TenantID}); err != nil {
			return ctrl.Result{}, err
		}
		changed.Status.Shard.Arriving = slices.ContainsFunc(namespaces.Items, func(n corev1.Namespace) bool { return n.Labels[keys.Shard] != r.Shard })
	}
	return ctrl.Result{}, client.IgnoreNotFound(r.Status().Patch(ctx, changed, lockedPatch(nc)))
}

// arrived reports whether a connection, which may be nil, has given all the tenant's objects this shard's label, custom
// resources included.
func arrived(t *engine.Tenant) bool {
	return t != nil && t.HasSynced() && len(t.Status().SyncErrors()) == 0
}
