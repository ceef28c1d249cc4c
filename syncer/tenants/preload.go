package tenants

import (
	"context"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

// Preload has the engine fill the caches of the shard's tenants, and writes nothing. It must have returned before
// SetupWithManager is called. Each tenant's first reconcile then starts its connection, or ends it like any other that no
// longer fits. That reconcile also reports why a tenant could not be preloaded.
func (r *Registry) Preload(ctx context.Context) {
	var all infrav1.NestedClusterList
	if r.List(ctx, &all, client.MatchingLabels{keys.Shard: r.Shard}) != nil {
		return
	}
	for i := range all.Items {
		nc := &all.Items[i]
		// Another shard may still be writing for a tenant that is on its way here.
		if ctx.Err() == nil && r.Scope.Has(nc) && nc.Status.Shard == (infrav1.ShardStatus{Name: r.Shard}) {
			r.preload(ctx, nc)
		}
	}
}

func (r *Registry) preload(ctx context.Context, nc *infrav1.NestedCluster) {
	request := ctrl.Request{NamespacedName: client.ObjectKeyFromObject(nc)}
	settings, config, err := r.Lookup(ctx, nc.Spec.TenantID)
	if err != nil || settings.Source != request.NamespacedName {
		return
	}
	if tenant, err := r.Engine.Preload(settings, config, func() { r.wake(request) }); err == nil {
		r.keep(request, &connection{tenant: tenant, inputs: digest(settings, config), began: r.Clock.Now()})
	}
}
