package aws

import (
	"context"

	"golang.org/x/time/rate"
	"k8s.io/utils/clock"
)

// Launches a second. An account starts with the usual rate and burst, and AWS raises them on request.
const (
	slowest, usual, fastest rate.Limit = 0.5, 2, 200

	burst = 5
)

// pacer spaces out launches. It speeds up while it is what holds them back, and slows down when EC2 throttles.
type pacer struct {
	clock   clock.Clock
	limiter *rate.Limiter
	// turn lets one caller at a time book a slot, so that a queue gains from a change of rate.
	turn chan struct{}
}

func newPacer(clock clock.Clock) *pacer {
	return &pacer{clock, rate.NewLimiter(usual, burst), make(chan struct{}, 1)}
}

// wait reports whether it held the caller back.
func (p *pacer) wait(ctx context.Context) (bool, error) {
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
	case <-ctx.Done():
		return false, ctx.Err()
	}
	now := p.clock.Now()
	slot := p.limiter.ReserveN(now, 1)
	if slot.DelayFrom(now) == 0 {
		return false, nil
	}
	select {
	case <-p.clock.After(slot.DelayFrom(now)):
		return true, nil
	case <-ctx.Done():
		slot.CancelAt(p.clock.Now())
		return true, ctx.Err()
	}
}

// learn takes in the outcome of a launch.
func (p *pacer) learn(held bool, err error) {
	switch {
	case throttled(err):
		p.limiter.SetLimitAt(p.clock.Now(), max(slowest, p.limiter.Limit()/2))
	case held:
		p.limiter.SetLimitAt(p.clock.Now(), min(fastest, p.limiter.Limit()*1.2))
	}
}
