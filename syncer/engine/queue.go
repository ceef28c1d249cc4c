package engine

import (
	"sync/atomic"
	"time"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/fairqueue"
)

const (
	// maxYield is how long keys yield to one burst, and yieldPoll how soon they notice its end.
	maxYield  = 30 * time.Second
	yieldPoll = 500 * time.Millisecond
)

// workQueue holds a session's keys. Its flows share the cluster's workers fairly with those of other tenants.
type workQueue struct {
	session *Session
	// creates has the keys that wait for the in-flight limiter, background those of Background controllers, yielding those
	// of controllers that yield, and foreground all others.
	foreground, background, yielding, creates *fairqueue.Flow[Key]
	// yieldingSince is when the yielding keys began to wait for a burst, or nil.
	yieldingSince atomic.Pointer[time.Time]
	// inFlight tells the workers that wait for a copy in flight when its key is enqueued again.
	inFlight keySignals
	// resyncing is set while the handlers are shown again what they have already seen.
	resyncing atomic.Bool
}

// newWorkQueue returns a paused queue.
func newWorkQueue(s *Session) *workQueue {
	q, weight := &workQueue{session: s}, int(s.Policy.Weight)
	q.foreground, q.background = s.link.workers.Flow(weight, s.process), s.link.workers.Flow(1, s.process)
	q.yielding, q.creates = s.link.workers.Flow(1, q.yield), s.link.creators.Flow(weight, q.create)
	// Background keys are not timed, because they are meant to wait.
	q.foreground.Took, q.creates.Took = s.tenant.metrics.observeLatency, s.tenant.metrics.observeLatency
	return q
}

// Enqueue has a key reconciled. It drops a key whose controller does not run in the session.
func (q *workQueue) Enqueue(key Key) { q.enqueue(key, (*fairqueue.Flow[Key]).Add) }

// EnqueueFirst is Enqueue for a key whose work has begun. It goes ahead of the tenant's other keys.
func (q *workQueue) EnqueueFirst(key Key) { q.enqueue(key, (*fairqueue.Flow[Key]).AddFirst) }

func (q *workQueue) enqueue(key Key, add func(*fairqueue.Flow[Key], Key)) {
	c := q.session.Controllers.get(key.Controller)
	if c == nil {
		return
	}
	q.inFlight.signal(key)
	if q.session.HasSynced() && !q.resyncing.Load() {
		add(q.flowOf(c, key), key)
	} else {
		// An object that is only replayed is most likely in sync, and must not hold up those that change.
		q.flowOf(c, key).AddLater(key)
	}
}

// EnqueueAfter has a key reconciled again no later than after the delay.
func (q *workQueue) EnqueueAfter(key Key, delay time.Duration) {
	q.flowOf(q.session.Controllers.get(key.Controller), key).AddAfter(key, delay)
}

// EnqueueWaiting cuts short the backoff of the keys in a namespace whose last reconcile returned ErrWait.
func (q *workQueue) EnqueueWaiting(namespace string) {
	for _, key := range q.session.failures.waitingIn(namespace) {
		q.Enqueue(key)
	}
}

// enqueueFailed cuts short the backoff of every key whose last reconcile failed. A resync would miss those that no
// handler enqueues, such as Required keys.
func (q *workQueue) enqueueFailed() {
	for _, key := range q.session.failures.keys() {
		q.Enqueue(key)
	}
}

// Forget takes back EnqueueAfter, for a key that will never matter again.
func (q *workQueue) Forget(key Key) {
	for _, flow := range q.flows() {
		flow.Forget(key)
	}
}

// flowOf returns the flow for a key of a controller, which may be nil.
func (q *workQueue) flowOf(c *Controller, key Key) *fairqueue.Flow[Key] {
	switch {
	case c == nil:
	case c.Yields:
		return q.yielding
	case c.Background:
		return q.background
	// Stage reads the caches, and another session may enqueue a key before those have synced.
	case c.Stage != nil && (!q.session.startup.reached(replaying) || c.Stage(q.session, key) == NotCreated):
		return q.creates
	}
	return q.foreground
}

// create reconciles a key, and keeps its worker while the copy is in flight.
func (q *workQueue) create(key Key) {
	enqueued, stop := q.inFlight.listen(key)
	defer stop()
	s := q.session
	s.process(key)
	stage := s.Controllers.get(key.Controller).Stage
	s.link.inFlight.await(s.ctx, func() bool { return stage(s, key) == InFlight }, enqueued)
}

// yield reconciles a key, or puts it back while new pods wait for the in-flight limiter.
func (q *workQueue) yield(key Key) {
	if q.creates.Backlog() == 0 {
		q.yieldingSince.Store(nil)
		q.session.process(key)
		return
	}
	q.yieldingSince.CompareAndSwap(nil, new(time.Now()))
	if since := q.yieldingSince.Load(); since == nil || time.Since(*since) >= maxYield {
		q.session.process(key)
		return
	}
	q.yielding.Rest(yieldPoll)
	q.yielding.AddFirst(key)
}

func (q *workQueue) flows() []*fairqueue.Flow[Key] {
	return []*fairqueue.Flow[Key]{q.foreground, q.background, q.yielding, q.creates}
}

// length returns how many keys wait, for a worker or for their time.
func (q *workQueue) length() (n int) {
	for _, flow := range q.flows() {
		n += flow.Len()
	}
	return n
}

// depth returns how many keys wait for a worker.
func (q *workQueue) depth() (n int) {
	for _, flow := range q.flows() {
		n += flow.Backlog()
	}
	return n
}

func (q *workQueue) pause(paused bool) {
	for _, flow := range q.flows() {
		flow.Pause(paused)
	}
}

// throttle holds back all but the background and yielding keys for a time.
func (q *workQueue) throttle(d time.Duration) {
	q.foreground.Rest(d)
	q.creates.Rest(d)
}

// shutDown drops the keys that wait, and returns when the running ones have ended.
func (q *workQueue) shutDown() {
	for _, flow := range q.flows() {
		flow.Close()
	}
}
