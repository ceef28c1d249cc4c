package engine

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/fairqueue"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/quota"
)

// Session is a session with one tenant, or a branch of that in a target.
type Session struct {
	Settings
	// Tenant is the tenant's own cluster, and Below the super cluster or the target.
	Tenant, Super *Cluster

	// home is the session itself, unless it is a branch.
	home     *Session
	branches atomic.Pointer[[]*Session]

	engine  *Engine
	ctx     context.Context
	cancel  context.CancelFunc
	changed func()

	kindsMu sync.RWMutex
	kinds   map[string]Controller
	// holds has the Holds of each kind that is yet to be released.
	holds map[string][]string

	onAbove, onBelow              handlers
	foreground, background, paced *fairqueue.Flow[Key]
	landings                      landings
	backoff                       workqueue.TypedRateLimiter[Key]
	locks                         locks
	refs                          refs
	meter                         *meter
	metrics                       tenantMetrics
	// revision is the latest that the tenant is known to have reached, and stocked that of its newest claim or namespace.
	revision, stocked atomic.Int64
	// warm is set once every cache is full. Until then a missing object proves nothing, and nothing is reconciled.
	warm atomic.Bool
	// refreshing is set while the handlers are shown again what they have seen.
	refreshing atomic.Bool
	// awaited says what was last waited for. A cache that cannot be listed keeps the session from ever being warm.
	awaited atomic.Pointer[string]
	// dispatch lets one caller at a time at the handlers.
	dispatch *dispatcher

	mu          sync.Mutex
	unreachable error
	// ended is why the session has stopped for good.
	ended      error
	unreadable map[string]error
	overQuota  map[Key]quota.Exceeded
	breaches   map[Key]error
	// seen is the identity of the cluster that last answered.
	seen types.UID
	// failing has, for each key whose last reconcile failed, when the first of those failures was.
	failing map[Key]time.Time
	// waiting holds the keys whose last reconcile returned ErrWait.
	waiting  sets.Set[Key]
	required map[Key]error
	reported map[Key]error
}

// Connect starts syncing a tenant's kinds, in place of any earlier session with it, and returns at once.
// Changed is called whenever the tenant's Health may be different.
func (e *Engine) Connect(settings Settings, config *rest.Config, kinds []Controller, changed func()) (*Session, error) {
	e.Disconnect(settings.ID)
	t := e.newTenant(klog.NewContext(e.ctx, klog.FromContext(e.ctx).WithValues("tenant", settings.Name, "id", settings.ID)), settings, changed)
	t.home, t.dispatch, t.meter = t, &dispatcher{}, newMeter(t.Policy.Limits, t.end, changed)
	t.revision.Store(settings.Revision)
	var err error
	if t.Tenant, err = newCluster(config, t); err != nil {
		t.cancel()
		return nil, err
	}
	t.measure()
	go t.run(t.begin(kinds))
	return t, nil
}

func (e *Engine) newTenant(ctx context.Context, settings Settings, changed func()) *Session {
	t := &Session{
		Settings: settings, Super: e.below, engine: e, changed: changed,
		kinds: map[string]Controller{}, onAbove: handlers{}, onBelow: handlers{}, required: map[Key]error{},
		reported: map[Key]error{}, holds: map[string][]string{}, waiting: sets.New[Key](), failing: map[Key]time.Time{},
		unreadable: map[string]error{}, overQuota: map[Key]quota.Exceeded{}, breaches: map[Key]error{},
		backoff: workqueue.NewTypedItemExponentialFailureRateLimiter[Key](firstRetry, slowestRetry),
	}
	t.ctx, t.cancel = context.WithCancel(ctx)
	t.foreground, t.background = e.queue.Flow(int(t.Policy.Weight), t.work), e.queue.Flow(1, t.work)
	t.paced = e.paced.Flow(int(t.Policy.Weight), t.workPaced)
	return t
}

// begin makes the session known to its engine, and returns what it must fill at once and what later.
func (t *Session) begin(kinds []Controller) (watches []Watch, late []Controller) {
	watches = []Watch{Namespaces.WatchSuper(nil)}
	for _, kind := range kinds {
		if kind.Deferred {
			late = append(late, kind)
			continue
		}
		t.kinds[kind.Name], t.holds[kind.Name] = kind, kind.Retains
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
	t.engine.mu.Lock()
	defer t.engine.mu.Unlock()
	t.engine.tenants[t.ID] = t
	return watches, late
}

// end stops the session from within. Its Health says why until it is disconnected.
func (t *Session) end(why error) {
	t.mu.Lock()
	t.ended = cmp.Or(t.ended, why)
	t.mu.Unlock()
	t.cancel()
	t.changed()
}

func (t *Session) stop() {
	t.cancel()
	for _, lane := range t.lanes() {
		lane.Close()
	}
	if t.home != t {
		return
	}
	t.engine.branching.Lock()
	defer t.engine.branching.Unlock()
	for _, branch := range t.branchList() {
		t.prune(branch.Target.Name)
	}
	utilnet.CloseIdleConnectionsFor(t.Tenant.http.Transport)
}
