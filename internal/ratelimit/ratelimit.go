// Package ratelimit keeps one caller's requests from crowding out the others'.
package ratelimit

import (
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// Limits are the limits of one caller.
type Limits struct {
	// PerSecond and Burst limit its request rate.
	PerSecond float64
	Burst     int
	// MaxInFlight is how many requests are served at a time, and MaxWaiting how many more may queue.
	MaxInFlight, MaxWaiting int
}

// Limiter limits the rate and the concurrency of each caller separately. Its zero value is ready to use.
type Limiter struct {
	mu      sync.Mutex
	callers map[string]*caller
}

type caller struct {
	limiter *rate.Limiter
	// active counts the requests that are in flight or waiting.
	active, inFlight int
	// released is closed and replaced whenever a request ends.
	released chan struct{}
}

// Acquire waits until the caller's limits allow a request. It fails at once if too many are waiting, or if the wait
// would pass the context's deadline. Call release when the request has been served.
func (l *Limiter) Acquire(ctx context.Context, name string, limits Limits) (release func(), err error) {
	c, err := l.enqueue(name, limits)
	if err != nil {
		return nil, err
	}
	if c.limiter.Wait(ctx) != nil {
		l.finish(name, c, 0)
		return nil, fmt.Errorf("more than %g requests a second", limits.PerSecond)
	}
	for released := l.tryStart(c, limits.MaxInFlight); released != nil; released = l.tryStart(c, limits.MaxInFlight) {
		select {
		case <-released:
		case <-ctx.Done():
			l.finish(name, c, 0)
			return nil, fmt.Errorf("more than %d at once", limits.MaxInFlight)
		}
	}
	return func() { l.finish(name, c, 1) }, nil
}

func (l *Limiter) enqueue(name string, limits Limits) (*caller, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	c := l.callers[name]
	if c == nil {
		if l.callers == nil {
			l.callers = map[string]*caller{}
		}
		c = &caller{limiter: rate.NewLimiter(rate.Limit(limits.PerSecond), limits.Burst), released: make(chan struct{})}
		l.callers[name] = c
	}
	if c.active >= limits.MaxInFlight+limits.MaxWaiting {
		return nil, fmt.Errorf("more than %d at once", limits.MaxInFlight+limits.MaxWaiting)
	}
	c.active++
	return c, nil
}

// tryStart returns nil if the request may start, and otherwise a channel to wait on.
func (l *Limiter) tryStart(c *caller, limit int) <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	if c.inFlight >= limit {
		return c.released
	}
	c.inFlight++
	return nil
}

func (l *Limiter) finish(name string, c *caller, inFlight int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	c.active, c.inFlight = c.active-1, c.inFlight-inFlight
	close(c.released)
	c.released = make(chan struct{})
	if c.active > 0 {
		return
	}
	// Forget the caller once its burst has refilled, as a new entry would be the same.
	time.AfterFunc(time.Duration(float64(c.limiter.Burst())/float64(c.limiter.Limit())*float64(time.Second))+time.Second, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.callers[name] == c && c.active == 0 && c.limiter.Tokens() >= float64(c.limiter.Burst()) {
			delete(l.callers, name)
		}
	})
}
