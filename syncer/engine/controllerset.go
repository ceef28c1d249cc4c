package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
)

// addTimeout is how long ControllerSet.Add holds a worker. The caches go on syncing afterwards.
const addTimeout = 2 * time.Second

// ControllerSet holds the controllers of one session.
type ControllerSet struct {
	session *Session
	// initial are those that the session waits for, and deferred those that start once it has synced.
	initial, deferred []*Controller

	mu      sync.RWMutex
	running map[string]*Controller
	// retains has the Retains of each controller that has yet to release them.
	retains map[string][]string
}

func newControllerSet(s *Session, controllers []Controller) *ControllerSet {
	set := &ControllerSet{session: s, running: map[string]*Controller{}, retains: map[string][]string{}}
	for _, c := range controllers {
		if c.Deferred {
			set.deferred = append(set.deferred, &c)
			continue
		}
		set.initial, set.running[c.Name] = append(set.initial, &c), &c
		if len(c.Retains) > 0 {
			set.retains[c.Name] = c.Retains
		}
	}
	return set
}

// Add adds a controller to a running session, for a resource that may not be served when the session starts. It returns
// ErrWait until the controller's caches have synced, and does nothing once the controller runs. Call it from a
// reconcile, always of the same key.
func (set *ControllerSet) Add(ctx context.Context, c Controller) error {
	if set.get(c.Name) != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, addTimeout)
	defer cancel()
	err := set.start(ctx, &c)
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("%w until all its objects have been read", ErrWait)
	}
	return err
}

// Release ends the Retains of the controller with that name.
func (set *ControllerSet) Release(name string) {
	set.mu.Lock()
	defer set.mu.Unlock()
	delete(set.retains, name)
}

// get returns the running controller with that name, or nil.
func (set *ControllerSet) get(name string) *Controller {
	set.mu.RLock()
	defer set.mu.RUnlock()
	return set.running[name]
}

// retained reports whether some controller retains the copies of the one with that name.
func (set *ControllerSet) retained(name string) bool {
	set.mu.RLock()
	defer set.mu.RUnlock()
	for _, retained := range set.retains {
		if slices.Contains(retained, name) {
			return true
		}
	}
	return false
}

func (set *ControllerSet) haveObjectsIn(target string) bool {
	return slices.ContainsFunc(set.initial, func(c *Controller) bool { return c.HasObjectsIn != nil && c.HasObjectsIn(set.session, target) })
}

func (set *ControllerSet) startDeferred() {
	for _, c := range set.deferred {
		go func() {
			_ = set.start(set.session.ctx, c) // It fails only when the session has ended.
		}()
	}
}

// start fails only if ctx ends before the controller's caches have synced.
func (set *ControllerSet) start(ctx context.Context, c *Controller) error {
	if err := set.session.awaitCaches(ctx, c); err != nil {
		return err
	}
	set.mu.Lock()
	set.running[c.Name] = c
	set.mu.Unlock()
	set.session.subscribe(c)
	return nil
}
