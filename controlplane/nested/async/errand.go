// Package async runs a controller's slow calls beside it, so that a tenant that hangs holds up no worker.
package async

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// The pause between a failure and the next try grows by a second each time, up to maxPause.
const maxPause = 10 * time.Second

// ErrPending is the outcome of an errand that has not had one yet. Work returns it to say that all is well so far, and to be
// called again.
var ErrPending = errors.New("under way")

// Runner runs the errands of one controller, of which it is a source. It forgets them when the process ends, so each
// must be safe to repeat.
type Runner struct {
	mu      sync.Mutex
	ctx     context.Context
	queue   workqueue.TypedRateLimitingInterface[reconcile.Request]
	errands map[types.NamespacedName]map[string]*errand
}

type errand struct {
	id      string
	cancel  context.CancelFunc
	outcome error
}

// Start implements source.Source.
func (r *Runner) Start(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ctx, r.queue, r.errands = ctx, queue, map[types.NamespacedName]map[string]*errand{}
	return nil
}

// Do has work tried until it succeeds, and returns its outcome. The object is reconciled when that changes. Another
// id starts the errand afresh.
func (r *Runner) Do(object types.NamespacedName, name, id string, work func(context.Context) error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if current := r.errands[object][name]; current != nil && current.id == id {
		return current.outcome
	} else if current != nil {
		current.cancel()
	}
	ctx, cancel := context.WithCancel(r.ctx)
	e := &errand{id: id, cancel: cancel, outcome: ErrPending}
	if r.errands[object] == nil {
		r.errands[object] = map[string]*errand{}
	}
	r.errands[object][name] = e
	go r.run(ctx, object, e, work)
	return ErrPending
}

func (r *Runner) run(ctx context.Context, object types.NamespacedName, e *errand, work func(context.Context) error) {
	defer e.cancel()
	for tries := 1; ; tries++ {
		err := work(ctx)
		if ctx.Err() != nil {
			return
		}
		r.mu.Lock()
		// One failure may only be a Service that lags. The words of a network error change with every try, so the second
		// stands.
		pending := errors.Is(err, ErrPending)
		if err == nil || (pending && tries > 2) || (!pending && tries == 2) {
			e.outcome = err
			r.queue.Add(reconcile.Request{NamespacedName: object})
		}
		r.mu.Unlock()
		if err == nil {
			return
		}
		if pending {
			tries = 0
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(min(time.Duration(tries)*time.Second, maxPause)):
		}
	}
}

// Forget ends the object's errands of those names, or with none all.
func (r *Runner) Forget(object types.NamespacedName, names ...string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for name, e := range r.errands[object] {
		if len(names) == 0 || slices.Contains(names, name) {
			e.cancel()
			delete(r.errands[object], name)
		}
	}
	if len(r.errands[object]) == 0 {
		delete(r.errands, object)
	}
}

// Wake has the object reconciled.
func (r *Runner) Wake(object types.NamespacedName) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.queue.Add(reconcile.Request{NamespacedName: object})
}
