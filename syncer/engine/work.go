package engine

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/klog/v2"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/fairqueue"
)

const (
	reconcileTimeout = 30 * time.Second
	firstRetry       = 25 * time.Millisecond
	slowestRetry     = time.Minute
)

// Enqueue has the key reconciled. A key of a kind that the tenant does not sync is dropped.
func (t *Session) Enqueue(key Key) {
	if target := key.Target; target != "" {
		if key.Target, t = "", t.At(target); t == nil {
			return
		}
	}
	switch _, ok := t.kind(key.Controller); {
	case !ok:
	case t.warm.Load() && !t.refreshing.Load():
		t.landings.tell(key)
		t.lane(key).Add(key)
	default:
		// What exists when a session starts is most likely in step, and need not hold up what changes.
		t.landings.tell(key)
		t.lane(key).AddLater(key)
	}
}

// EnqueueAfter has the key reconciled again no later than after the delay.
func (t *Session) EnqueueAfter(key Key, delay time.Duration) { t.lane(key).AddAfter(key, delay) }

// Forget takes back EnqueueAfter, for a key that will never matter again.
func (t *Session) Forget(key Key) {
	for _, lane := range t.lanes() {
		lane.Forget(key)
	}
}

// Sync reconciles a key now, for a reconcile that needs it to be up to date. Kinds must not Sync each other in a circle.
func (t *Session) Sync(ctx context.Context, key Key) error {
	kind, ok := t.kind(key.Controller)
	if !ok {
		return policy.Refuse("%s objects are not synced for this tenant", key.Controller)
	}
	defer t.locks.lock(key)()
	return kind.Reconcile(ctx, t, key)
}

func (t *Session) lane(key Key) *fairqueue.Flow[Key] {
	switch kind, _ := t.kind(key.Controller); {
	case kind.Background:
		return t.background
	case kind.Stage != nil && kind.Stage(t, key) == NotCreated:
		return t.paced
	}
	return t.foreground
}

func (t *Session) lanes() []*fairqueue.Flow[Key] {
	return []*fairqueue.Flow[Key]{t.foreground, t.background, t.paced}
}

func (t *Session) work(key Key) {
	if t.ctx.Err() != nil {
		return
	}
	err := t.guardedSync(key)
	t.noteQuota(key, err)
	t.record(t.required, key, err)
	t.record(t.reported, key, err)
	t.noteWaiting(key, errors.Is(err, ErrWait))
	lasted := t.noteFailure(key, err)
	if err == nil || t.ctx.Err() != nil {
		t.backoff.Forget(key)
		return
	}
	log := klog.FromContext(t.ctx).WithValues("kind", key.Controller, "object", klog.KRef(key.Namespace, key.Name))
	if routine(err) {
		log.V(2).Info("Will try again", "reason", err.Error())
	} else {
		log.Error(err, "Sync failed")
		t.metrics.errors.WithLabelValues(t.label()).Inc()
	}
	t.showFailure(key, err, lasted)
	t.EnqueueAfter(key, t.backoff.When(key))
}

// EnqueueWaiting cuts short the back-off of the keys that wait in a namespace.
func (t *Session) EnqueueWaiting(namespace string) {
	t.mu.Lock()
	waiting := t.waiting.UnsortedList()
	t.mu.Unlock()
	for _, key := range waiting {
		if key.Namespace == namespace {
			t.Enqueue(key)
		}
	}
}

func (t *Session) noteWaiting(key Key, waiting bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if waiting {
		t.waiting.Insert(key)
	} else {
		t.waiting.Delete(key)
	}
}

// guardedSync keeps one tenant's odd object from ending the process that serves them all.
func (t *Session) guardedSync(key Key) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	ctx, cancel := context.WithTimeout(t.ctx, reconcileTimeout)
	defer cancel()
	return t.Sync(ctx, key)
}

// routine reports whether the error is a race that the next try settles, or news for the tenant and not for the admin.
func routine(err error) bool {
	return raced(err) || errors.Is(err, ErrWait) || Refused(err)
}

func raced(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err)
}
