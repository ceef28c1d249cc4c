package aws

import (
	"context"

	"golang.org/x/time/rate"
	"k8s.io/utils/clock"
)

// The rates are in launches a second. An account starts with the initial rate and burst, and AWS raises them on
// request.
const (
	minRate, initialRate, maxRate rate.Limit = 0.5, 2, 200

	burst = 5
)

// launchLimiter is an adaptive rate limiter for launches. It speeds up while it is the bottleneck, and slows down when
// EC2 throttles.
type launchLimiter struct {
	clock   clock.Clock
	limiter *rate.Limiter
	// reserving lets one caller at a time reserve a slot, so that waiting callers benefit from a change of rate.
	reserving chan struct{}
}

func newLaunchLimiter(clock clock.Clock) *launchLimiter {
	return &launchLimiter{clock, rate.NewLimiter(initialRate, burst), make(chan struct{}, 1)}
}

// wait blocks until a launch is allowed, and reports whether it had to wait.
func (p *launchLimiter) wait(ctx context.Context) (bool, error) {
	select {
	case p.reserving <- struct{}{}:
		defer func() { <-p.reserving }()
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

// adjust changes the rate after a launch.
func (p *launchLimiter) adjust(waited bool, err error) {
	switch {
	case throttled(err):
		p.limiter.SetLimitAt(p.clock.Now(), max(minRate, p.limiter.Limit()/2))
	case waited:
		p.limiter.SetLimitAt(p.clock.Now(), min(maxRate, p.limiter.Limit()*1.2))
	}
}
