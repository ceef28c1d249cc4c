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
	// Prepare, if set, is called shortly before a shard's lease lapses, once its leader can no longer write. So what is read
	// from then on is as new as all that the leader has acted on. Prepare gets the term that would follow, whose gate lets
	// no write through until Campaign returns it, and must not block. Unless Campaign returns that term, it calls abandon.
	// It prepares for one term at a time.
	Prepare func(*Term) (abandon func())
}

// observation is a version of a lease, and since when the server has kept answering with it.
type observation struct {
	version  string
	since    time.Time
	duration time.Duration
}

// lapses is when the lease may be taken.
func (o observation) lapses() time.Time { return o.since.Add(o.duration) }

// writesEnded is a time by which the leader's gate has closed.
func (o observation) writesEnded() time.Time {
	return o.since.Add(writable(o.duration) + o.duration/20)
}

// campaign is what a candidate remembers between its tries.
type campaign struct {
	Candidate
	seen map[string]observation
	// prepared is nil unless Prepare has been called for a term that may still begin.
	prepared *preparation
}

// preparation is a term that is to follow the version of a lease that was seen.
type preparation struct {
	term    *Term
	seen    observation
	abandon func()
}

// Campaign returns when the candidate holds one of its shards' leases.
func (c Candidate) Campaign(ctx context.Context) (*Term, error) {
	return (&campaign{Candidate: c, seen: map[string]observation{}}).run(ctx)
}

func (c *campaign) run(ctx context.Context) (*Term, error) {
	defer c.abandon()
	for {
		began := time.Now()
		for _, shard := range c.Shards {
			term, err := c.try(ctx, shard)
			if term != nil {
				return term, nil
			}
			if p := c.prepared; p != nil && c.seen[p.term.Shard] != p.seen {
				c.abandon()
			}
			if err != nil && ctx.Err() == nil && !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) {
				klog.FromContext(ctx).Error(err, "Cannot stand for a shard", "shard", shard)
			}
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(c.pause(began)):
		}
	}
}

// pause returns the RetryPeriod, or less if something is due sooner that was not when the last round of tries began.
func (c *campaign) pause(began time.Time) time.Duration {
	pause := c.RetryPeriod
	for _, o := range c.seen {
		for _, due := range []time.Time{o.writesEnded(), o.lapses()} {
			if due.After(began) {
				pause = min(pause, time.Until(due))
			}
		}
	}
	return pause
}

func (c *campaign) abandon() {
	if c.prepared != nil {
		c.prepared.abandon()
		c.prepared = nil
	}
}

func (c *campaign) try(ctx context.Context, shard string) (*Term, error) {
	ctx, cancel := context.WithTimeout(ctx, c.requestTimeout())
	defer cancel()
	lease, err := c.Leases.Get(ctx, shardlease.Name(shard), metav1.GetOptions{})
	switch last := c.seen[shard]; {
	case apierrors.IsNotFound(err) && last.version != "" && time.Since(last.since) < c.LeaseDuration:
		return nil, nil // Someone has deleted it under a leader, which will make it again.
	case apierrors.IsNotFound(err):
		lease = &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: shardlease.Name(shard)}}
	case err != nil:
		// The time in which the server did not answer does not count against the leader.
		delete(c.seen, shard)
		return nil, err
	case holder(lease) == "", holder(lease) == c.Identity:
	case last.version != lease.ResourceVersion:
		c.seen[shard] = observation{lease.ResourceVersion, time.Now(), duration(lease)}
		return nil, nil
	case time.Now().Before(last.lapses()):
		if c.Prepare != nil && c.prepared == nil && !time.Now().Before(last.writesEnded()) {
			term := newTerm(c.Candidate, shard)
			c.prepared = &preparation{term, last, c.Prepare(term)}
		}
		return nil, nil
	}
	return c.take(ctx, shard, lease)
}

// take begins a term, unless the lease has changed since it was read.
func (c *campaign) take(ctx context.Context, shard string, lease *coordinationv1.Lease) (*Term, error) {
	term := newTerm(c.Candidate, shard)
	// After any other version of the lease, someone may have written since the preparation began.
	prepared := c.prepared != nil && c.prepared.term.Shard == shard && c.prepared.seen.version == lease.ResourceVersion
	if prepared {
		term = c.prepared.term
	}
	lease.Spec.AcquireTime, lease.Spec.LeaseTransitions = new(metav1.NowMicro()), new(ptr.Deref(lease.Spec.LeaseTransitions, -1)+1)
	if err := term.write(ctx, lease); err != nil {
		delete(c.seen, shard)
		return nil, err
	}
	if prepared {
		c.prepared = nil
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
