package controllers

import (
	"cmp"
	"context"
	"slices"

	coordinationv1 "k8s.io/api/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/shard"
)

// shardFor returns the shard with the fewest tenants, of those that run and take new ones. A tenant whose label
// someone has removed stays where it is.
func (r *NestedClusterReconciler) shardFor(ctx context.Context, nested *v1alpha1.NestedCluster) (string, error) {
	if nested.Status.Shard.Name != "" || r.Leases == nil {
		return cmp.Or(nested.Status.Shard.Name, names.FirstShard), nil
	}
	var leases coordinationv1.LeaseList
	if err := r.Leases.List(ctx, &leases, client.HasLabels{keys.Shard}); err != nil {
		return "", err
	}
	var open []string
	for _, lease := range leases.Items {
		if shard.Held(&lease) {
			open = append(open, lease.Labels[keys.Shard])
		}
	}
	if len(open) == 0 {
		return names.FirstShard, nil
	}
	var all v1alpha1.NestedClusterList
	if err := r.Client.List(ctx, &all, client.UnsafeDisableDeepCopy); err != nil {
		return "", err
	}
	tenants := map[string]int{}
	for _, other := range all.Items {
		tenants[other.Labels[keys.Shard]]++
	}
	// Tenants that come together see the same counts, so each breaks ties in its own way.
	return slices.MinFunc(open, func(a, b string) int {
		return cmp.Or(cmp.Compare(tenants[a], tenants[b]), cmp.Compare(mapping.Digest(string(nested.UID)+a), mapping.Digest(string(nested.UID)+b)))
	}), nil
}
