package shard

import (
	"context"
	"math"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/daemon"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/shardlease"
)

// Candidate is one replica.
type Candidate struct {
	daemon.Election
	Leases   coordinationclient.LeaseInterface
	Identity string
	// Shards are those that it would serve.
	Shards []string
	// Open says that the manager may give new tenants to them.
	Open bool
}

// observation is a version of a lease, and since when the server has kept answering with it.
type observation struct {
	version string
	since   time.Time
}

// Campaign returns when the candidate holds one of its shards' leases.
func (c Candidate) Campaign(ctx context.Context) (*Term, error) {
	seen := map[string]observation{}
	for {
		for _, shard := range c.Shards {
			term, err := c.try(ctx, shard, seen)
			if term != nil {
				return term, nil
			}
			if err != nil && ctx.Err() == nil && !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) {
				klog.FromContext(ctx).Error(err, "Cannot stand for a shard", "shard", shard)
			}
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(c.RetryPeriod):
		}
	}
}

func (c Candidate) try(ctx context.Context, shard string, seen map[string]observation) (*Term, error) {
	ctx, cancel := context.WithTimeout(ctx, c.requestTimeout())
	defer cancel()
	lease, err := c.Leases.Get(ctx, shardlease.Name(shard), metav1.GetOptions{})
	switch last := seen[shard]; {
	case apierrors.IsNotFound(err) && last.version != "" && time.Since(last.since) < c.LeaseDuration:
		return nil, nil // Someone has deleted it under a leader, which will make it again.
	case apierrors.IsNotFound(err):
		lease = &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: shardlease.Name(shard)}}
	case err != nil:
		// The time in which the server did not answer does not count against the leader.
		delete(seen, shard)
		return nil, err
	case holder(lease) == "", holder(lease) == c.Identity:
	case last.version != lease.ResourceVersion:
		seen[shard] = observation{lease.ResourceVersion, time.Now()}
		return nil, nil
	case time.Since(last.since) < duration(lease):
		return nil, nil
	}
	lease.Spec.AcquireTime, lease.Spec.LeaseTransitions = new(metav1.NowMicro()), new(ptr.Deref(lease.Spec.LeaseTransitions, -1)+1)
	term := &Term{Shard: shard, candidate: c, changed: make(chan struct{})}
	if err := term.write(ctx, lease); err != nil {
		delete(seen, shard)
		return nil, err
	}
	return term, nil
}

// requestTimeout bounds one request, so that another can be tried while the lease lasts.
func (c Candidate) requestTimeout() time.Duration { return c.LeaseDuration / 2 }

// write stores a lease as the candidate's.
func (c Candidate) write(ctx context.Context, shard string, read *coordinationv1.Lease) (*coordinationv1.Lease, error) {
	lease := read.DeepCopy()
	lease.Spec.HolderIdentity, lease.Spec.RenewTime = &c.Identity, new(metav1.NowMicro())
	lease.Spec.LeaseDurationSeconds = new(int32(math.Ceil(c.LeaseDuration.Seconds())))
	delete(lease.Labels, keys.Shard)
	if c.Open {
		metav1.SetMetaDataLabel(&lease.ObjectMeta, keys.Shard, shard)
	}
	if lease.ResourceVersion == "" {
		return c.Leases.Create(ctx, lease, metav1.CreateOptions{})
	}
	return c.Leases.Update(ctx, lease, metav1.UpdateOptions{})
}
