package engine

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/cache"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/fairqueue"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

const (
	// workers is how many keys are reconciled at once in a cluster, beyond the one that each tenant is always granted.
	workers = 24
	// maxInFlight is how many copies may be in flight in a cluster. The rest of a backlog stays in the syncer's queue, which
	// is fair, and out of the super scheduler's, which is not.
	maxInFlight = 32
)

// LinkOptions say how a super cluster is reached, and what is synced there.
type LinkOptions struct {
	Config *rest.Config
	// Live is an uncached client of the same cluster.
	Live client.Client
	// Shard is the value of the shard label on the syncer's objects in the cluster.
	Shard string
	// Controllers returns those of a new session in the cluster.
	Controllers func(translate.Settings) []Controller
}

// Link is the connection to one super cluster. Its caches and workers serve all tenants there and no other cluster, so
// a cluster that hangs holds up no other. A cache starts when the first session needs it.
type Link struct {
	LinkOptions
	// Silent is set from the first probe that fails until one succeeds.
	Silent atomic.Bool

	cluster  string
	ctx      context.Context
	cancel   context.CancelFunc
	caches   *cacheSet
	sessions registry[*Session]
	usage    *linkUsage
	// workers run most keys. Creators run the keys whose reconcile creates a copy that is then in flight.
	workers, creators *fairqueue.Queue[Key]
	inFlight          *inFlightLimiter
	tombstones        tombstones
	// observers holds a func() by a tenant's id.
	observers sync.Map
}

// NewLink returns a link to the cluster with that name, and dials nothing yet. SetTarget takes the link over.
func (e *Engine) NewLink(cluster string, o LinkOptions) (*Link, error) {
	super, err := cache.NewSuperClient(o.Config, e.clock)
	if err != nil {
		return nil, err
	}
	l := &Link{
		LinkOptions: o, cluster: cluster, usage: e.clusters.usage.forLink(), tombstones: e.tombstones,
		workers: fairqueue.New[Key](workers), creators: fairqueue.New[Key](maxInFlight), inFlight: &inFlightLimiter{clock: e.clock},
	}
	l.ctx, l.cancel = context.WithCancel(e.ctx)
	l.caches = newCacheSet(l.ctx, super, l.cacheOptions)
	return l, nil
}

// Syncing reports whether a cache that sessions wait for has yet to be listed.
func (l *Link) Syncing() bool {
	return l.caches.find(func(c *resourceCache) bool { return !c.HasSynced() && !c.ephemeral }) != nil
}

// Lag returns the longest that one of those caches, once listed, has now gone without a watch or a new list.
func (l *Link) Lag() (longest time.Duration) {
	for _, c := range l.caches.all() {
		if c.HasSynced() && !c.ephemeral {
			longest = max(longest, c.Lag())
		}
	}
	return longest
}

// stop returns when the caches have reported their last change.
func (l *Link) stop() {
	l.cancel()
	for _, c := range l.caches.all() {
		<-c.Stopped()
	}
	l.caches.client.CloseIdleConnections()
}

// cacheOptions says which of a resource's objects the link caches, and passes their changes on to the sessions.
func (l *Link) cacheOptions(r *resource) cache.Options {
	o := cache.Options{
		Trim:  r.trim,
		Admit: func(old, now client.Object) (func(), error) { return l.admit(r, old, now) },
		Count: func(old, now client.Object) { l.count(r, old, now) },
		Notify: func(old, now client.Object) {
			for _, s := range l.sessionsFor(r, cache.Last(old, now)) {
				s.Super.notify(r, old, now)
			}
			l.notifyObserver(cache.Last(old, now))
		},
	}
	if r.keepTombstones {
		o.BeforeDelete = func(last client.Object) { l.tombstones.add(l, r, last) }
	}
	switch r.scope {
	case Copies:
		o.LabelSelector = keys.Shard + "=" + l.Shard
	case InNamespaces:
		o.KeepNamespace = l.hasNamespace
	}
	if l.cluster != Home && r.keepInTarget != nil {
		o.Keep = func(obj client.Object) bool { return r.keepInTarget(obj, l.hasNamespace) }
	}
	return o
}

// hasNamespace reports whether a super namespace belongs to one of this shard's tenants. It waits until that is known.
func (l *Link) hasNamespace(name string) bool {
	namespaces := l.caches.start(namespaceResource)
	select {
	case <-namespaces.Synced():
	case <-l.ctx.Done():
	}
	_, ok := namespaces.Get("", name)
	return ok
}

// sessionsFor returns the sessions that are told of an object of the super cluster.
func (l *Link) sessionsFor(r *resource, obj client.Object) []*Session {
	if r.scope == Shared {
		return l.sessions.all()
	}
	if r.scope == InNamespaces {
		namespace, ok := l.caches.start(namespaceResource).Get("", obj.GetNamespace())
		if !ok {
			return nil
		}
		obj = namespace
	}
	if s := l.sessions.get(obj.GetLabels()[keys.Tenant]); s != nil {
		return []*Session{s}
	}
	return nil
}
