package engine

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/utils/clock"
)

// Stage is how far a key's copy has come, for the in-flight limiter.
type Stage int

const (
	// Settled is the stage of a copy that waits in no queue of the super cluster, and of a key that is to have no copy.
	Settled Stage = iota
	// NotCreated is the stage of a key whose reconcile would create a copy. The key waits for a free slot.
	NotCreated
	// InFlight is the stage of a copy that the super cluster has yet to act on, such as a pod that its scheduler has not
	// tried. The copy keeps its slot.
	InFlight
)

const (
	// inFlightTimeout is how long a copy keeps its slot. A scheduler may hold a pod for minutes, as for its volumes.
	inFlightTimeout = 3 * time.Second
	// slowInFlightTimeout replaces it while the scheduler is slow for all pods, or the backlog would seep into its queue.
	slowInFlightTimeout = 30 * time.Second
)

// inFlightLimiter decides how long a copy keeps one of a cluster's maxInFlight slots. A slot is a worker of Link.creators.
type inFlightLimiter struct {
	clock clock.Clock
	// lastSlow is when a copy of any tenant last settled after a long wait.
	lastSlow atomic.Pointer[time.Time]
}

// await returns when a copy is no longer in flight, or has timed out. It asks inFlight again on each signal of changed.
func (l *inFlightLimiter) await(ctx context.Context, inFlight func() bool, changed <-chan struct{}) {
	created := l.clock.Now()
	for timeout := l.clock.After(inFlightTimeout); inFlight(); {
		select {
		case <-changed:
		case <-timeout:
			if !l.slow() || l.clock.Since(created) >= slowInFlightTimeout {
				return
			}
			timeout = l.clock.After(inFlightTimeout)
		case <-ctx.Done():
			return
		}
	}
	if l.clock.Since(created) > inFlightTimeout/2 {
		l.lastSlow.Store(new(l.clock.Now()))
	}
}

// slow reports whether other copies have lately settled after a long wait.
func (l *inFlightLimiter) slow() bool {
	last := l.lastSlow.Load()
	return last != nil && l.clock.Since(*last) <= inFlightTimeout
}

// keySignals wakes a goroutine that waits for news of a key. Each key has at most one listener.
type keySignals struct {
	mu        sync.Mutex
	listeners map[Key]chan struct{}
}

func (k *keySignals) listen(key Key) (signals <-chan struct{}, stop func()) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.listeners == nil {
		k.listeners = map[Key]chan struct{}{}
	}
	k.listeners[key] = make(chan struct{}, 1)
	return k.listeners[key], func() {
		k.mu.Lock()
		defer k.mu.Unlock()
		delete(k.listeners, key)
	}
}

func (k *keySignals) signal(key Key) {
	k.mu.Lock()
	defer k.mu.Unlock()
	select {
	case k.listeners[key] <- struct{}{}:
	default:
	}
}
