package memo

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/utils/clock"
)

// RetryInterval follows a refresh that failed.
const RetryInterval = 5 * time.Minute

// Latest caches a value that expires. Only the first Get waits for it. Later calls return the cached value, and refresh
// it in the background when that is due.
type Latest[V any] struct {
	first Map[struct{}, *dated[V]]

	mu         sync.Mutex
	latest     *dated[V]
	refreshing bool
}

type dated[V any] struct {
	value V
	due   time.Time
}

// Refresh is given the old value, or at first the zero one. It returns the new one, and how long that is good for.
type Refresh[V any] func(ctx context.Context, old V) (V, time.Duration, error)

// Get returns the newest value. A refresh that fails keeps the old one.
func (l *Latest[V]) Get(ctx context.Context, clock clock.PassiveClock, refresh Refresh[V]) (value V, err error) {
	first, err := l.first.Get(ctx, struct{}{}, func(ctx context.Context, _ struct{}) (*dated[V], error) {
		var none V
		value, ttl, err := refresh(ctx, none)
		return &dated[V]{value, clock.Now().Add(ttl)}, err
	})
	if err != nil {
		return value, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.latest = cmp.Or(l.latest, first)
	if !l.refreshing && !clock.Now().Before(l.latest.due) {
		l.refreshing = true
		go l.renew(context.WithoutCancel(ctx), clock, refresh, l.latest.value)
	}
	return l.latest.value, nil
}

func (l *Latest[V]) renew(ctx context.Context, clock clock.PassiveClock, refresh Refresh[V], old V) {
	next, ttl, err := refresh(ctx, old)
	if err != nil {
		logr.FromContextOrDiscard(ctx).Error(err, "Keeping what the cloud last said")
		next, ttl = old, RetryInterval
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.latest, l.refreshing = &dated[V]{next, clock.Now().Add(ttl)}, false
}
