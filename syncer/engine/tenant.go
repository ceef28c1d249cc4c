package engine

import (
	"cmp"
	"context"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/fairqueue"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/quota"
)

// Tenant is a session with one tenant.
type Tenant struct {
	Settings
	// Above is the tenant's own cluster, and Below the super cluster.
	Above, Below *Cluster

	engine  *Engine
	ctx     context.Context
	cancel  context.CancelFunc
	changed func()

	kindsMu sync.RWMutex
	kinds   map[string]Kind
	// holds has the Holds of each kind that is yet to be released.
	holds map[string][]string

	onAbove, onBelow       handlers
	foreground, background *fairqueue.Flow[Key]
	backoff                workqueue.TypedRateLimiter[Key]
	locks                  locks
	refs                   refs
	meter                  *meter
	// revision is the latest that the tenant is known to have reached, and stocked that of its newest claim or namespace.
	revision, stocked atomic.Int64
	// warm is set once every cache is full. Until then a missing object proves nothing, and nothing is reconciled.
	warm atomic.Bool
	// awaited is the cache that was last waited for. One that cannot be listed keeps the session from ever being warm.
	awaited atomic.Pointer[store]
	// dispatch lets one caller at a time at the handlers.
	dispatch dispatcher

	mu          sync.Mutex
	unreachable error
	// ended is why the session has stopped for good.
	ended      error
	unreadable map[string]error
	overQuota  map[Key]quota.Exceeded
	breaches   map[Key]error
	// seen is the identity of the cluster that last answered.
	seen types.UID
	// waiting holds the keys whose last reconcile returned ErrWait.
	waiting  sets.Set[Key]
	required map[Key]error
	reported map[Key]error
}

// Connect starts syncing a tenant's kinds, in place of any earlier session with it, and returns at once.
// Changed is called whenever the tenant's Health may be different.
func (e *Engine) Connect(settings Settings, config *rest.Config, kinds []Kind, changed func()) (*Tenant, error) {
	e.Disconnect(settings.ID)
	t := &Tenant{
		Settings: settings, Below: e.below, engine: e, changed: changed,
		kinds: map[string]Kind{}, onAbove: handlers{}, onBelow: handlers{}, required: map[Key]error{},
		reported: map[Key]error{}, holds: map[string][]string{}, waiting: sets.New[Key](),
		unreadable: map[string]error{}, overQuota: map[Key]quota.Exceeded{}, breaches: map[Key]error{},
		backoff: workqueue.NewTypedItemExponentialFailureRateLimiter[Key](firstRetry, slowestRetry),
	}
	t.meter = newMeter(t.Policy.Limits, t.end, changed)
	t.revision.Store(settings.Revision)
	var err error
	if t.Above, err = newCluster(config, t); err != nil {
		return nil, err
	}
	t.ctx, t.cancel = context.WithCancel(klog.NewContext(e.ctx, klog.FromContext(e.ctx).WithValues("tenant", t.Name, "id", t.ID)))
	t.foreground, t.background = e.queue.Flow(int(t.Policy.Weight), t.work), e.queue.Flow(1, t.work)

	watches := []Watch{Namespaces.Below(nil), Events.Above(nil)}
	for _, kind := range kinds {
		t.kinds[kind.Name], t.holds[kind.Name] = kind, kind.Holds
		watches = append(watches, kind.Watches...)
		for _, key := range kind.Required {
			t.required[key] = ErrStarting
			t.Enqueue(key)
		}
		for _, key := range kind.Reported {
			t.reported[key] = ErrStarting
			t.Enqueue(key)
		}
	}
	e.mu.Lock()
	e.tenants[t.ID] = t
	e.mu.Unlock()
	go t.run(watches)
	return t, nil
}

// fill starts the caches and waits until they are full. Only then are the handlers shown what exists, as they may read
// any cache.
func (t *Tenant) fill(watches []Watch) error {
	stores, err := t.awaitCaches(t.ctx, watches)
	if err != nil {
		return err
	}
	t.subscribe(watches, stores)
	t.warm.Store(true)
	return nil
}

// awaitCaches returns the cache of each watch, once all are full.
func (t *Tenant) awaitCaches(ctx context.Context, watches []Watch) ([]*store, error) {
	stores := make([]*store, len(watches))
	for i, w := range watches {
		var err error
		if stores[i], err = t.watch(w); err != nil {
			return nil, err
		}
	}
	for _, s := range stores {
		t.awaited.Store(s)
		select {
		case <-s.informer.HasSyncedChecker().Done():
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return stores, nil
}

// subscribe shows each watch what exists, and from then on what changes.
func (t *Tenant) subscribe(watches []Watch, stores []*store) {
	done := make(chan struct{})
	// Events queue up behind the replay, which would otherwise show an old state after a newer one.
	t.dispatch.do(func() {
		defer close(done)
		t.replay(watches, stores)
	})
	<-done
}

func (t *Tenant) replay(watches []Watch, stores []*store) {
	for i, w := range watches {
		side := t.onAbove
		if w.below {
			side = t.onBelow
		}
		side[w.resource.GroupVersionResource] = append(side[w.resource.GroupVersionResource], w.handle)
		for _, obj := range t.existing(stores[i]) {
			t.guardedHandle(w.handle, nil, obj)
		}
	}
}

// guardedHandle keeps one tenant's odd object from ending the process that serves them all.
func (t *Tenant) guardedHandle(handle func(*Tenant, client.Object, client.Object), old, now client.Object) {
	defer func() {
		if cause := recover(); cause != nil {
			klog.FromContext(t.ctx).Error(fmt.Errorf("panic: %v\n%s", cause, debug.Stack()), "Handler failed", "object", klog.KObj(either(old, now)))
		}
	}()
	handle(t, old, now)
}

func (t *Tenant) watch(w Watch) (*store, error) {
	if w.below {
		return t.engine.watchBelow(w.resource)
	}
	selector := ""
	if w.resource.onlyManaged {
		selector = keys.Managed
	}
	return t.Above.watch(t.ctx, w.resource, selector, observer{
		count: func(old, now client.Object) {
			t.noteRevision(w.resource, old, now)
			t.meter.observe(old, now)
		},
		notify: func(old, now client.Object) {
			size := quota.Size(old) + quota.Size(now)
			t.meter.backlog.Add(size)
			t.notify(t.onAbove, w.resource.GroupVersionResource, old, now)
			t.dispatch.do(func() { t.meter.backlog.Add(-size) })
		},
	})
}

// existing returns the cached objects that concern the tenant.
func (t *Tenant) existing(s *store) []client.Object {
	all := Store[client.Object]{s}
	switch {
	case !s.super || s.scope == Shared:
		return all.List("")
	case s.scope.counts():
		return all.Of(t)
	}
	var objects []client.Object
	for _, namespace := range Namespaces.In(t.Below).Of(t) {
		objects = append(objects, all.List(namespace.Name)...)
	}
	return objects
}

func (t *Tenant) notify(side handlers, resource schema.GroupVersionResource, old, now client.Object) {
	if t.ctx.Err() != nil {
		return
	}
	t.dispatch.do(func() {
		for _, handle := range side[resource] {
			t.guardedHandle(handle, old, now)
		}
	})
}

// end stops the session from within. Its Health says why until it is disconnected.
func (t *Tenant) end(why error) {
	t.mu.Lock()
	t.ended = cmp.Or(t.ended, why)
	t.mu.Unlock()
	t.cancel()
	t.changed()
}

func (t *Tenant) stop() {
	t.cancel()
	t.foreground.Close()
	t.background.Close()
	t.Above.http.CloseIdleConnections()
}
