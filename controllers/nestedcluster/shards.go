package nestedcluster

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
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/shardlease"
)

// ShardPicker assigns tenants to shards of the syncer.
type ShardPicker struct {
	// Client reads NestedClusters.
	Client client.Reader
	// Leases reads the Leases in the provider's namespace.
	Leases client.Reader
}

// Pick returns the shard with the fewest tenants, among those that run and take new tenants. A tenant whose shard label
// was removed stays on its shard.
func (p ShardPicker) Pick(ctx context.Context, nested *v1alpha1.NestedCluster) (string, error) {
	if nested.Status.Shard.Name != "" {
		return nested.Status.Shard.Name, nil
	}
	var leases coordinationv1.LeaseList
	if err := p.Leases.List(ctx, &leases, client.HasLabels{keys.Shard}); err != nil {
		return "", err
	}
	var open []string
	for _, lease := range leases.Items {
		if shardlease.Held(&lease) {
			open = append(open, lease.Labels[keys.Shard])
		}
	}
	if len(open) == 0 {
		return names.FirstShard, nil
	}
	var all v1alpha1.NestedClusterList
	if err := p.Client.List(ctx, &all, client.UnsafeDisableDeepCopy); err != nil {
		return "", err
	}
	tenants := map[string]int{}
	for _, other := range all.Items {
		tenants[other.Labels[keys.Shard]]++
	}
	// Tenants that are created together see the same counts, so each breaks ties by its own UID.
	return slices.MinFunc(open, func(a, b string) int {
		return cmp.Or(cmp.Compare(tenants[a], tenants[b]), cmp.Compare(mapping.Digest(string(nested.UID)+a), mapping.Digest(string(nested.UID)+b)))
	}), nil
}
