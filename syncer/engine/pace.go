package engine

import (
	"sync"
	"time"
)

// Stage is how far a key's copy has come.
type Stage int

const (
	// Landed is the stage of a copy that no queue of the super cluster holds, and of a key that is to have none.
	Landed Stage = iota
	// Unsent is that of a key whose reconcile would make a copy. It waits for a place in the window.
	Unsent
	// Underway is that of a copy that the super cluster has yet to take up. It keeps its place in the window.
	Underway
)

// landingPatience is how long a copy keeps its place. A scheduler may sit on a pod for minutes, as for its volumes.
const landingPatience = 3 * time.Second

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
func (t *Tenant) workPaced(key Key) {
	news, stop := t.landings.listen(key)
	defer stop()
	t.work(key)
	kind, _ := t.kind(key.Kind)
	for patience := time.After(landingPatience); kind.Pace(t, key) == Underway; {
		select {
		case <-news:
		case <-patience:
			return
		case <-t.ctx.Done():
			return
		}
	}
}
