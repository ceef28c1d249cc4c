package engine

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/types"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"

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
	// awaited says what was last waited for. A cache that cannot be listed keeps the session from ever being warm.
	awaited atomic.Pointer[string]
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
	t.paced = e.paced.Flow(int(t.Policy.Weight), t.workPaced)
	t.measure()

	watches, late := []Watch{Namespaces.Below(nil)}, []Kind{}
	for _, kind := range kinds {
		if kind.Late {
			late = append(late, kind)
			continue
		}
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
	go t.run(watches, late)
	return t, nil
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
	for _, lane := range t.lanes() {
		lane.Close()
	}
	utilnet.CloseIdleConnectionsFor(t.Above.http.Transport)
}
