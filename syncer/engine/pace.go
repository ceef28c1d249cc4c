package engine

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// Stage is how far a key's copy has come.
type Stage int

const (
	// Settled is the stage of a copy that no queue of the super cluster holds, and of a key that is to have none.
	Settled Stage = iota
	// NotCreated is that of a key whose reconcile would make a copy. It waits for a place in the window.
	NotCreated
	// InFlight is that of a copy that the super cluster has yet to take up. It keeps its place in the window.
	InFlight
)

const (
	// landingPatience is how long a copy keeps its place. A scheduler may sit on a pod for minutes, as for its volumes.
	landingPatience = 3 * time.Second
	// slowPatience replaces it while the scheduler is merely slow, or the backlog would seep into its queue.
	slowPatience = 30 * time.Second
)

// runway learns from all tenants' copies whether the scheduler is slow.
type runway struct {
	// slow is when a copy last landed after a long wait.
	slow atomic.Pointer[time.Time]
}

// await returns when a copy is no longer underway, or has had its time.
func (r *runway) await(ctx context.Context, underway func() bool, news <-chan struct{}) {
	sent := time.Now()
	for patience := time.After(landingPatience); underway(); {
		select {
		case <-news:
		case <-patience:
			if slow := r.slow.Load(); slow == nil || time.Since(*slow) > landingPatience || time.Since(sent) >= slowPatience {
				return
			}
			patience = time.After(landingPatience)
		case <-ctx.Done():
			return
		}
	}
	if time.Since(sent) > landingPatience/2 {
		r.slow.Store(new(time.Now()))
	}
}

// landings tells the keys that hold a place when something about them has changed.
type landings struct {
	mu    sync.Mutex
	waits map[Key]chan struct{}
}

func (l *landings) listen(key Key) (news <-chan struct{}, stop func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.waits == nil {
		l.waits = map[Key]chan struct{}{}
	}
	l.waits[key] = make(chan struct{}, 1)
	return l.waits[key], func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.waits, key)
	}
}

func (l *landings) tell(key Key) {
	l.mu.Lock()
	defer l.mu.Unlock()
	select {
	case l.waits[key] <- struct{}{}:
	default:
	}
}

// workPaced reconciles a key, and returns when its copy has landed.
func (t *Session) workPaced(key Key) {
	news, stop := t.landings.listen(key)
	defer stop()
	t.work(key)
	kind, _ := t.kind(key.Controller)
	t.engine.runway.await(t.ctx, func() bool { return kind.Stage(t, key) == InFlight }, news)
}
