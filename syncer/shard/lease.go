// Package shard decides which replica of the syncer serves which shard. Each shard has a Lease, and every replica that
// holds none stands by for all of them.
//
// client-go's election cannot do that. It also has a leader exit before its lease lapses, which ties a quick failover
// to a leader that throws its caches away at each stall of the API server. Here a leader whose lease may have lapsed
// only stops writing.
package shard

import (
	"context"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/shardlease"
)

// Led reports whether a replica may be writing for a shard.
func Led(ctx context.Context, live client.Reader, namespace, shard string) (bool, error) {
	lease := &coordinationv1.Lease{}
	err := live.Get(ctx, client.ObjectKey{Namespace: namespace, Name: shardlease.Name(shard)}, lease)
	return shardlease.Held(lease), client.IgnoreNotFound(err)
}

func holder(lease *coordinationv1.Lease) string { return ptr.Deref(lease.Spec.HolderIdentity, "") }

func duration(lease *coordinationv1.Lease) time.Duration {
	return time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second
}

// writable returns for how long after a renewal a leader may send writes. The rest of the lease's duration is for a write
// that is already on its way.
func writable(lease time.Duration) time.Duration { return lease * 3 / 4 }
