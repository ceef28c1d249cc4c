package engine

import (
	"context"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/cache"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/limits"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

const (
	healthyProbePeriod = 10 * time.Second
	// A tenant that does not answer is probed more often, because it is most likely starting.
	unhealthyProbePeriod = 500 * time.Millisecond
)

// Tenant is the connection to one tenant's API server. Its caches and limits are shared by the tenant's sessions.
type Tenant struct {
	translate.Settings

	engine *Engine
	ctx    context.Context
	cancel context.CancelFunc
	// changed is called whenever what the tenant reports of itself may be different.
	changed func()
	started sync.Once
	// quota is the profile with its current quota.
	quota atomic.Pointer[policy.Policy]

	caches   *cacheSet
	meter    *limits.Meter
	identity *identity
	// cacheCheck verifies the identity for the caches, which start and reconnect all at once.
	cacheCheck sharedCheck
	health     health
	events     eventRecorder
	metrics    tenantMetrics
	dispatcher dispatcher
	sessions   SessionSet
}

// newTenant returns a tenant with a session in the home cluster. Nothing runs yet.
func newTenant(e *Engine, settings translate.Settings, config *rest.Config, changed func()) (*Tenant, error) {
	t := &Tenant{Settings: settings, engine: e, changed: changed, health: health{changed: changed}}
	t.meter = limits.NewMeter(t.Policy.Limits, e.clock, limits.Hooks{Exceeded: t.fail, Slowed: changed})
	api, err := cache.NewTenantClient(config, e.clock, t.meter.WrapTransport)
	if err != nil {
		return nil, err
	}
	t.ctx, t.cancel = context.WithCancel(klog.NewContext(e.ctx, klog.FromContext(e.ctx).WithValues("tenant", t.Name, "id", t.ID)))
	t.quota.Store(&t.Policy)
	t.caches = newCacheSet(t.ctx, api, t.cacheOptions)
	t.identity = newIdentity(api.Core(), settings.Identity, settings.Revision, t.fail)
	t.cacheCheck.check = func() error { return t.identity.verify(t.ctx) }
	t.events = eventRecorder{caches: t.caches, meter: t.meter, clock: e.clock}
	t.metrics = newTenantMetrics(t.Source.Namespace + "/" + t.Name)
	t.sessions.tenant = t
	t.sessions.add(newSession(t, e.clusters.home()))
	return t, nil
}

// CoreClient returns an uncached client of a tenant's core API, for a caller that has no Tenant. It holds the server's
// answers to the same limits.
func CoreClient(config *rest.Config, l infrav1.Limits, clock clock.WithDelayedExecution) (rest.Interface, error) {
	api, err := cache.NewTenantClient(config, clock, limits.NewMeter(l, clock, limits.Hooks{}).WrapTransport)
	if err != nil {
		return nil, err
	}
	return api.Core(), nil
}

// Sessions returns the tenant's sessions.
func (t *Tenant) Sessions() *SessionSet { return &t.sessions }

// HasSynced reports whether the caches of the session in the home cluster may be read.
func (t *Tenant) HasSynced() bool { return t.sessions.Home().HasSynced() }

// SetQuota replaces the quota of the tenant's profile, and reports whether it differs. The sessions go on running, and
// look at their objects again.
func (t *Tenant) SetQuota(now corev1.ResourceList) (changed bool) {
	p := *t.quota.Load()
	if equality.Semantic.DeepEqual(p.Quota, now) {
		return false
	}
	p.Quota = now
	t.quota.Store(&p)
	for _, s := range t.sessions.all() {
		s.enqueueFailed()
		s.resync()
	}
	return true
}

// Start begins the sync, unless it has begun.
func (t *Tenant) Start() { t.started.Do(func() { go t.run() }) }

// run starts the sessions, and lets them work while the API server answers. While it does not, the caches are stale and
// nothing is reconciled.
func (t *Tenant) run() {
	// Watches that start against a server that does not answer would back off for up to half a minute.
	for !t.probe() {
		if !sleep(t.ctx, t.engine.clock, unhealthyProbePeriod) {
			return
		}
	}
	if !t.startHome() {
		return
	}
	t.changed()
	t.engine.membership.Lock()
	t.sessions.startMissing()
	t.engine.membership.Unlock()
	for {
		t.sessions.pauseOrResume()
		t.meter.CheckQueue(t.sessions.longestQueue())
		if !t.awaitNextProbe(t.ctx) {
			return
		}
		t.probe()
	}
}

// startHome starts the session in the home cluster, and goes on probing meanwhile. Its caches never sync if the API server
// is lost or replaced first, and the tenant would be reported as starting for good.
func (t *Tenant) startHome() bool {
	var probes sync.WaitGroup
	defer probes.Wait()
	starting, cancel := context.WithCancel(t.ctx)
	defer cancel()
	probes.Go(func() {
		for t.awaitNextProbe(starting) {
			t.probe()
		}
	})
	return t.sessions.Home().start()
}

// awaitNextProbe reports false if ctx ends before a probe is due.
func (t *Tenant) awaitNextProbe(ctx context.Context) bool {
	if t.health.probeFailed() {
		return sleep(ctx, t.engine.clock, unhealthyProbePeriod)
	}
	return sleep(ctx, t.engine.clock, healthyProbePeriod)
}

// probe reports whether the tenant may be synced. Unlike /readyz, it needs valid credentials and an etcd that answers.
func (t *Tenant) probe() bool {
	err := t.identity.verify(t.ctx)
	t.health.setProbeResult(err)
	return err == nil
}

// fail stops all of the tenant's work for good. Health says why until the tenant is disconnected.
func (t *Tenant) fail(why error) {
	t.health.setFatal(why)
	t.cancel()
	t.changed()
}

func (t *Tenant) stop() {
	t.cancel()
	t.sessions.Home().stop()
	t.engine.membership.Lock()
	defer t.engine.membership.Unlock()
	for _, s := range t.sessions.all()[1:] {
		t.sessions.stop(s.TargetName)
	}
	t.caches.client.CloseIdleConnections()
}

// cacheOptions guards a cache of the tenant, and passes its changes on to the sessions.
func (t *Tenant) cacheOptions(r *resource) cache.Options {
	source := &limits.Source{
		Meter: t.meter, ItemType: reflect.TypeOf(r.New()), Verify: t.cacheCheck.do,
		Listed: func(err error) {
			// A custom resource that cannot be listed is reported by its own controller, and stops nothing else.
			if !r.Custom {
				t.health.setListResult(r.GroupResource(), err)
			}
		},
	}
	o := cache.Options{
		Guard: source,
		Count: func(old, now client.Object) {
			t.identity.observe(r, old, now)
			source.Delivered(old, now)
		},
		Notify: func(old, now client.Object) {
			done := t.meter.CountBacklog(old, now)
			for _, s := range t.sessions.all() {
				s.Tenant.notify(r, old, now)
			}
			t.dispatcher.do(done)
		},
	}
	if r.onlyManaged {
		o.LabelSelector = keys.Managed
	}
	return o
}
