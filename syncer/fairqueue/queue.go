// Package fairqueue shares a pool of workers among flows of keys, by weight.
//
// A key that waits is not queued twice, and no key is worked on twice at once. A flow that has nothing running may
// always run one key, even when the pool is spent: flows whose work hangs can slow the others, but never stop them.
package fairqueue

import "sync"

// Queue is a pool of workers.
type Queue[K comparable] struct {
	workers int

	mu      sync.Mutex
	running int
	// waiting holds the flows that have keys to run.
	waiting map[*Flow[K]]struct{}
	// now is the virtual time of the latest turn. Each turn costs its flow 1/weight.
	now float64
}

// New returns a queue with the given number of shared workers.
func New[K comparable](workers int) *Queue[K] {
	return &Queue[K]{workers: workers, waiting: map[*Flow[K]]struct{}{}}
}

// dispatch starts all the work that may start. The caller holds mu.
func (q *Queue[K]) dispatch() {
	for f := q.next(); f != nil; f = q.next() {
		q.now = max(q.now, f.turn)
		f.turn += 1 / float64(f.weight)
		f.start()
	}
}

func (q *Queue[K]) next() *Flow[K] {
	var first *Flow[K]
	for f := range q.waiting {
		if (q.running < q.workers || f.running == 0) && (first == nil || f.turn < first.turn) {
			first = f
		}
	}
	return first
}
