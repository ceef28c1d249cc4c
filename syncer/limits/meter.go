// Package limits holds a tenant to the limits of its profile: how much of it the syncer caches, and how fast the syncer
// reads and writes for it. A tenant's admin controls its API server, so the server's answers may be of any size or shape.
package limits

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/quota"
)

// slowedTTL is how long a tenant counts as slowed after a rate limit last held it back.
const slowedTTL = 30 * time.Second

// ErrOverLimit is wrapped by the error that says that a tenant has more than may be cached.
var ErrOverLimit = errors.New("the tenant has more than the syncer keeps for one")

// Meter measures one tenant against its limits.
type Meter struct {
	limits infrav1.Limits
	clock  clock.Clock
	hooks  Hooks

	reads, writes, events *rate.Limiter
	// cached is what the caches hold, and listed what lists have fetched that has yet to reach the caches.
	cached, listed load
	// backlog is the size in bytes of the changes that wait for their handlers.
	backlog atomic.Int64

	mu sync.Mutex
	// slowedAt has, by a rate limit's name, when it last held the tenant back.
	slowedAt map[string]time.Time
}

// Hooks are how a Meter tells its owner of a limit. Either may be nil, and neither may block.
type Hooks struct {
	// Exceeded gets an error that wraps ErrOverLimit. The owner is to stop syncing the tenant.
	Exceeded func(error)
	// Slowed is called when a rate limit begins to hold the tenant back.
	Slowed func()
}

type load struct{ objects, bytes atomic.Int64 }

// NewMeter returns a meter for a profile's limits. Those that are not set have their defaults.
func NewMeter(limits infrav1.Limits, clock clock.Clock, hooks Hooks) *Meter {
	l := limits.OrDefault()
	return &Meter{
		limits: l, clock: clock, hooks: hooks, slowedAt: map[string]time.Time{},
		reads:  rate.NewLimiter(rate.Limit(l.ReadKiBPerSecond)*1024, int(l.CacheMiB)<<20),
		writes: rate.NewLimiter(rate.Limit(l.WritesPerSecond), 60*int(l.WritesPerSecond)),
		events: rate.NewLimiter(rate.Limit(l.EventsPerSecond), 300*int(l.EventsPerSecond)),
	}
}

// CountCached counts a change in one of the tenant's caches. Old or now may be nil.
func (m *Meter) CountCached(old, now client.Object) {
	var objects int64
	if old == nil {
		objects = 1
	} else if now == nil {
		objects = -1
	}
	_ = m.add(&m.cached, objects, quota.Size(now)-quota.Size(old))
}

// CountBacklog counts a change that waits for its handlers, until done is called. The tenant's watches are not read
// while too much waits.
func (m *Meter) CountBacklog(old, now client.Object) (done func()) {
	size := quota.Size(old) + quota.Size(now)
	m.backlog.Add(size)
	return func() { m.backlog.Add(-size) }
}

// CheckQueue calls Exceeded if a work queue holds too many keys. Keys outlast their objects, so a tenant that creates
// and deletes objects faster than they are synced piles them up.
func (m *Meter) CheckQueue(length int) {
	if most := 2 * int(m.limits.Objects); length > most {
		m.exceed(fmt.Errorf("%w: over %d changes wait (twice limits.objects)", ErrOverLimit, most))
	}
}

// CountWrite counts a write to a super cluster, and returns how long the tenant's work must pause to stay within its rate.
func (m *Meter) CountWrite() time.Duration { return m.take(m.writes, 1, "writesPerSecond") }

// AllowEvent reports whether one more event may be written in the tenant now.
func (m *Meter) AllowEvent() bool {
	allowed := m.events.AllowN(m.clock.Now(), 1)
	if !allowed {
		m.slow("eventsPerSecond")
	}
	return allowed
}

// Slowed names the rate limits that have lately held the tenant back.
func (m *Meter) Slowed() (limits []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, limit := range slices.Sorted(maps.Keys(m.slowedAt)) {
		if m.clock.Since(m.slowedAt[limit]) <= slowedTTL {
			limits = append(limits, "limits."+limit)
		}
	}
	return limits
}

// add adds to a load. If the load is then too much, it calls Exceeded and returns the same error.
func (m *Meter) add(l *load, objects, bytes int64) (err error) {
	switch objects, bytes = l.objects.Add(objects), l.bytes.Add(bytes); {
	case objects > int64(m.limits.Objects):
		err = fmt.Errorf("%w: over %d objects (limits.objects)", ErrOverLimit, m.limits.Objects)
	case bytes > int64(m.limits.CacheMiB)<<20:
		err = fmt.Errorf("%w: over %d MiB of objects (limits.cacheMiB)", ErrOverLimit, m.limits.CacheMiB)
	default:
		return nil
	}
	m.exceed(err)
	return err
}

func (m *Meter) exceed(err error) {
	if m.hooks.Exceeded != nil {
		m.hooks.Exceeded(err)
	}
}

// take takes n tokens from a rate limit, and returns how long the caller must wait for them.
func (m *Meter) take(from *rate.Limiter, n int, limit string) time.Duration {
	now := m.clock.Now()
	delay := from.ReserveN(now, n).DelayFrom(now)
	if delay > 0 {
		m.slow(limit)
	}
	return delay
}

func (m *Meter) slow(limit string) {
	m.mu.Lock()
	began := m.clock.Since(m.slowedAt[limit]) > slowedTTL
	m.slowedAt[limit] = m.clock.Now()
	m.mu.Unlock()
	if began && m.hooks.Slowed != nil {
		m.hooks.Slowed()
	}
}
