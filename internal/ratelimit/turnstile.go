// Package ratelimit keeps one caller's requests from crowding out the others'.
package ratelimit

import (
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// Limits are one caller's.
type Limits struct {
	// PerSecond and Burst pace its requests.
	PerSecond float64
	Burst     int
	// MaxInFlight is how many are served at a time, and Waiting how many more may wait for their turn.
	MaxInFlight, MaxWaiting int
}

// Limiter has a turnstile for each caller that has been seen lately. Its zero value is ready.
type Limiter struct {
	mu      sync.Mutex
	callers map[string]*caller
}

type caller struct {
	pace *rate.Limiter
	// present counts the requests that are served or wait.
	present, served int
	// left is signalled when one that was served has ended.
	left chan struct{}
}

// Acquire waits for a request's turn. It fails at once if too many wait, or if the turn would come after the context's
// deadline. Call leave when the request has been served.
func (s *Limiter) Acquire(ctx context.Context, name string, limits Limits) (leave func(), err error) {
	c, err := s.arrive(name, limits)
	if err != nil {
		return nil, err
	}
	if c.pace.Wait(ctx) != nil {
		s.depart(name, c, 0)
		return nil, fmt.Errorf("more than %g requests a second", limits.PerSecond)
	}
	for left := s.serve(c, limits.MaxInFlight); left != nil; left = s.serve(c, limits.MaxInFlight) {
		select {
		case <-left:
		case <-ctx.Done():
			s.depart(name, c, 0)
			return nil, fmt.Errorf("more than %d at once", limits.MaxInFlight)
		}
	}
	return func() { s.depart(name, c, 1) }, nil
}

func (s *Limiter) arrive(name string, limits Limits) (*caller, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.callers[name]
	if c == nil {
		if s.callers == nil {
			s.callers = map[string]*caller{}
		}
		c = &caller{pace: rate.NewLimiter(rate.Limit(limits.PerSecond), limits.Burst), left: make(chan struct{})}
		s.callers[name] = c
	}
	if c.present >= limits.MaxInFlight+limits.MaxWaiting {
		return nil, fmt.Errorf("more than %d at once", limits.MaxInFlight+limits.MaxWaiting)
	}
	c.present++
	return c, nil
}

// serve returns nil if the request may go on, and otherwise what to wait for.
func (s *Limiter) serve(c *caller, most int) <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.served >= most {
		return c.left
	}
	c.served++
	return nil
}

func (s *Limiter) depart(name string, c *caller, served int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c.present, c.served = c.present-1, c.served-served
	close(c.left)
	c.left = make(chan struct{})
	if c.present > 0 {
		return
	}
	// A caller whose burst is whole again is as good as a new one.
	time.AfterFunc(time.Duration(float64(c.pace.Burst())/float64(c.pace.Limit())*float64(time.Second))+time.Second, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.callers[name] == c && c.present == 0 && c.pace.Tokens() >= float64(c.pace.Burst()) {
			delete(s.callers, name)
		}
	})
}
