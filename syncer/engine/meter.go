package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/quota"
)

const (
	// maxAnswer bounds a watch's event, and any answer but a list. An API server stores no object that is half as large.
	maxAnswer = 8 << 20
	// wireFactor is how much more a list may weigh than what is cached of it, which has no managed fields.
	wireFactor = 3
	// maxBacklog is how many bytes of changes may wait for their handlers before the tenant's watches are made to wait.
	maxBacklog  = 16 << 20
	backlogPoll = 10 * time.Millisecond
	// slowedFor is how long a tenant counts as slowed after it last was.
	slowedFor = 30 * time.Second
)

// ErrOverLimit is wrapped by the Health of a session that has ended because its tenant has more than may be cached.
var ErrOverLimit = errors.New("the tenant has more than the syncer keeps for one")

// meter holds a tenant to its profile's limits.
type meter struct {
	limits                infrav1.Limits
	reads, writes, events *rate.Limiter
	// cached is what the caches hold, and listed what lists have brought that is yet to reach them.
	cached, listed load
	backlog        atomic.Int64
	// exceeded ends the session. Changed is called when the tenant begins to be slowed.
	exceeded func(error)
	changed  func()

	mu     sync.Mutex
	slowed map[string]time.Time
}

type load struct{ objects, bytes atomic.Int64 }

func newMeter(limits infrav1.Limits, exceeded func(error), changed func()) *meter {
	l := limits.OrDefault()
	return &meter{
		limits: l, exceeded: exceeded, changed: changed, slowed: map[string]time.Time{},
		reads:  rate.NewLimiter(rate.Limit(l.ReadKiBPerSecond)*1024, int(l.CacheMiB)<<20),
		writes: rate.NewLimiter(rate.Limit(l.WritesPerSecond), 60*int(l.WritesPerSecond)),
		events: rate.NewLimiter(rate.Limit(l.EventsPerSecond), 300*int(l.EventsPerSecond)),
	}
}

// add returns an error, and has ended the session, if the load is then too much.
func (m *meter) add(l *load, objects, bytes int64) (err error) {
	switch objects, bytes = l.objects.Add(objects), l.bytes.Add(bytes); {
	case objects > int64(m.limits.Objects):
		err = fmt.Errorf("%w: over %d objects (limits.objects)", ErrOverLimit, m.limits.Objects)
	case bytes > int64(m.limits.CacheMiB)<<20:
		err = fmt.Errorf("%w: over %d MiB of objects (limits.cacheMiB)", ErrOverLimit, m.limits.CacheMiB)
	default:
		return nil
	}
	m.exceeded(err)
	return err
}

// observe counts a change in a cache.
func (m *meter) observe(old, now client.Object) {
	var objects int64
	if old == nil {
		objects = 1
	} else if now == nil {
		objects = -1
	}
	_ = m.add(&m.cached, objects, quota.Size(now)-quota.Size(old))
}

// write returns how long the tenant's work must rest to pay for one more write.
func (m *meter) write() time.Duration { return m.take(m.writes, 1, "writesPerSecond") }

func (m *meter) take(from *rate.Limiter, n int, limit string) time.Duration {
	debt := from.ReserveN(time.Now(), n).Delay()
	if debt > 0 {
		m.slow(limit)
	}
	return debt
}

func (m *meter) slow(limit string) {
	m.mu.Lock()
	news := time.Since(m.slowed[limit]) > slowedFor
	m.slowed[limit] = time.Now()
	m.mu.Unlock()
	if news {
		m.changed()
	}
}

// Slowed names the limits that have lately held the tenant back.
func (t *Session) Slowed() (limits []string) {
	t.meter.mu.Lock()
	defer t.meter.mu.Unlock()
	for _, limit := range slices.Sorted(maps.Keys(t.meter.slowed)) {
		if time.Since(t.meter.slowed[limit]) <= slowedFor {
			limits = append(limits, "limits."+limit)
		}
	}
	return limits
}

// AllowEvent reports whether one more event may be written in the tenant now.
func (t *Session) AllowEvent() bool {
	allowed := t.meter.events.Allow()
	if !allowed {
		t.meter.slow("eventsPerSecond")
	}
	return allowed
}

// listing is the key of a context's *load: what one cache's list has brought so far.
type listing struct{}

// watching is the key of a context's *atomic.Int64: the bytes that a watch has brought since its last event.
type watching struct{}

// meteredTransport reads a tenant's answers no faster, and no further, than its limits allow.
type meteredTransport struct {
	*meter
	next http.RoundTripper
}

// WrappedRoundTripper lets a session's end reach its connections.
func (m meteredTransport) WrappedRoundTripper() http.RoundTripper { return m.next }

func (m meteredTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := m.next.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	body := &meteredBody{ReadCloser: response.Body, meter: m.meter, ctx: r.Context()}
	body.list, _ = r.Context().Value(listing{}).(*load)
	if response.StatusCode == http.StatusOK {
		body.event, _ = r.Context().Value(watching{}).(*atomic.Int64)
	}
	if body.event == nil && body.list == nil {
		body.ReadCloser = http.MaxBytesReader(nil, response.Body, maxAnswer)
	}
	response.Body = body
	return response, nil
}

type meteredBody struct {
	io.ReadCloser
	*meter
	ctx   context.Context
	list  *load
	event *atomic.Int64
}

func (b *meteredBody) Read(p []byte) (int, error) {
	for b.event != nil && b.backlog.Load() > maxBacklog && b.ctx.Err() == nil {
		time.Sleep(backlogPoll)
	}
	n, err := b.ReadCloser.Read(p[:min(len(p), b.reads.Burst())])
	if b.list != nil {
		share := int64(n+wireFactor-1) / wireFactor
		b.list.bytes.Add(share)
		err = cmp.Or(b.add(&b.listed, 0, share), err)
	}
	// client-go would read an event in JSON to its end, however far that is.
	if b.event != nil && b.event.Add(int64(n)) > maxAnswer {
		return 0, &http.MaxBytesError{Limit: maxAnswer}
	}
	if debt := b.take(b.reads, n, "readKiBPerSecond"); debt > 0 {
		select {
		case <-time.After(debt):
		case <-b.ctx.Done():
		}
	}
	return n, err
}
