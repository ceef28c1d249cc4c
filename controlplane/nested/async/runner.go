// Package async runs a controller's slow calls in the background, so that a tenant that hangs blocks no worker.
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

// ErrPending is the result of a task that has neither succeeded nor failed yet. A task's function returns it to be
// called again without that counting as a failure.
var ErrPending = errors.New("under way")

// Runner runs the background tasks of one controller, and is an event source for that controller. Tasks are lost when
// the process ends, so each must be safe to repeat.
type Runner struct {
	mu    sync.Mutex
	ctx   context.Context
	queue workqueue.TypedRateLimitingInterface[reconcile.Request]
	tasks map[types.NamespacedName]map[string]*task
}

type task struct {
	id     string
	cancel context.CancelFunc
	result error
}

// Start implements source.Source.
func (r *Runner) Start(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ctx, r.queue, r.tasks = ctx, queue, map[types.NamespacedName]map[string]*task{}
	return nil
}

// Do starts a task that retries work until it succeeds, and returns the task's result so far. The object is reconciled
// when the result changes. A call with another id cancels the task and starts a new one.
func (r *Runner) Do(object types.NamespacedName, name, id string, work func(context.Context) error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if current := r.tasks[object][name]; current != nil && current.id == id {
		return current.result
	} else if current != nil {
		current.cancel()
	}
	ctx, cancel := context.WithCancel(r.ctx)
	t := &task{id: id, cancel: cancel, result: ErrPending}
	if r.tasks[object] == nil {
		r.tasks[object] = map[string]*task{}
	}
	r.tasks[object][name] = t
	go r.run(ctx, object, t, work)
	return ErrPending
}

func (r *Runner) run(ctx context.Context, object types.NamespacedName, t *task, work func(context.Context) error) {
	defer t.cancel()
	for tries := 1; ; tries++ {
		err := work(ctx)
		if ctx.Err() != nil {
			return
		}
		r.mu.Lock()
		// A first failure may only be a Service that lags. The text of a network error changes with every try, so the
		// second failure is the one that is reported.
		pending := errors.Is(err, ErrPending)
		if err == nil || (pending && tries > 2) || (!pending && tries == 2) {
			t.result = err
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

// Forget cancels the object's tasks of the given names, or all of its tasks if no name is given.
func (r *Runner) Forget(object types.NamespacedName, names ...string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for name, t := range r.tasks[object] {
		if len(names) == 0 || slices.Contains(names, name) {
			t.cancel()
			delete(r.tasks[object], name)
		}
	}
	if len(r.tasks[object]) == 0 {
		delete(r.tasks, object)
	}
}

// Enqueue triggers a reconcile of the object.
func (r *Runner) Enqueue(object types.NamespacedName) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.queue.Add(reconcile.Request{NamespacedName: object})
}
