package reconciler

import (
	"context"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/paused"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// EnsurePausedCondition is Cluster API's helper for an object that was read past the cache. The helper reads the object
// again before it writes, and the cache may not have a new one yet.
func (r Base) EnsurePausedCondition(ctx context.Context, cluster *clusterv1.Cluster, obj paused.ConditionSetter) (isPaused, patched bool, err error) {
	return paused.EnsurePausedCondition(ctx, uncachedClient{Client: r.Client, live: r.Live}, cluster, obj)
}

type uncachedClient struct {
	client.Client
	live client.Reader
}

func (c uncachedClient) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	return c.live.Get(ctx, key, obj, opts...)
}
