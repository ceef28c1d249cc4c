package engine

import (
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/cache"
)

// retriesPerRelease is how many of the keys that wait for quota are retried when an object frees some. The others retry
// after their backoff.
const retriesPerRelease = 8

// QuotaRules say how a resource's objects in a super cluster count against their tenant's quota and write rate. By
// default, objects of the scopes Copies and Contested count in every cluster.
type QuotaRules struct {
	// CountShared has the objects of a Shared resource count once they have a tenant's label.
	CountShared bool
	// HomeOnly is for a resource whose objects in a target only repeat those that are counted in the home cluster.
	HomeOnly bool
	// ReleasedWhenLost stops counting the objects of a lost target, because their replacements need the room.
	ReleasedWhenLost bool
	// Exempt, if set, reports whether a write is made whatever the quota and the rate. Old is nil for a new object.
	Exempt func(old, now client.Object) bool
}

// counts reports whether a resource's objects in the link's cluster count against quota.
func (l *Link) counts(r *resource) bool {
	return r.quota.CountShared || r.scope.hasCopies() && (l.cluster == Home || !r.quota.HomeOnly)
}

// admit is asked before each write to the super cluster, so that no controller can get around a quota or a rate.
func (l *Link) admit(r *resource, old, now client.Object) (cancel func(), err error) {
	s := l.sessions.get(now.GetLabels()[keys.Tenant])
	if s == nil || !l.counts(r) || r.quota.Exempt != nil && r.quota.Exempt(old, now) {
		return func() {}, nil
	}
	cancel, err = l.usage.ledger.Admit(s.Clock().Now(), s.Quota(), r.GroupResource(), old, now)
	if err != nil {
		return nil, err
	}
	if delay := s.tenant.meter.CountWrite(); delay > 0 {
		s.throttle(delay)
	}
	return cancel, nil
}

// count records a change in the super cluster. If that frees quota, keys that wait for it are retried in every cluster.
func (l *Link) count(r *resource, old, now client.Object) {
	if !l.counts(r) || !l.usage.observe(r.GroupResource(), old, now) {
		return
	}
	for _, owner := range l.sessionsFor(r, cache.Last(old, now)) {
		for _, s := range owner.Sessions().Synced() {
			for _, key := range s.failures.overQuotaKeys(retriesPerRelease) {
				s.Enqueue(key)
			}
		}
	}
}

// release takes the objects of some resources of a stopped link out of their tenants' usage.
func (l *Link) release(selected func(*resource) bool) {
	for _, c := range l.caches.all() {
		if selected(c.resource) {
			c.Clear()
		}
	}
}
