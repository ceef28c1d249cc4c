// Package fairqueue shares a pool of workers among flows of keys, by weight.
//
// A key that waits is not queued twice, and no key is worked on twice at once. A flow may always run its share of the
// pool, and at least one key, even when the pool is spent: a flow whose work hangs takes no more from the others than one
// that is merely busy.
package fairqueue

import (
	"math"
	"sync"
	"time"
)

// linger is how long a goroutine waits for more work. A new one has to grow its stack again, which costs a tenth of a
// typical key.
const linger = 50 * time.Millisecond

// highestFloor bounds the workers that a heavy flow is granted beyond a spent pool.
const highestFloor = 8

// Queue is a pool of workers.
type Queue[K comparable] struct {
	workers int
	// spare hands work to a goroutine that lingers.
	spare chan func()

	mu      sync.Mutex
	running int
	// weights is the sum of those of the flows that have keys running or waiting.
	weights int
	// waiting holds the flows that have keys to run.
	waiting map[*Flow[K]]struct{}
	// now is the virtual time of the latest turn. Each turn costs its flow 1/weight.
	now float64
}

// New returns a queue with the given number of shared workers.
func New[K comparable](workers int) *Queue[K] {
	return &Queue[K]{workers: workers, spare: make(chan func()), waiting: map[*Flow[K]]struct{}{}}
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
	lightest := math.MaxInt
	for f := range q.waiting {
		lightest = min(lightest, f.weight)
	}
	for f := range q.waiting {
		// With more flows than workers each has only its floor, so the floors must differ as the weights do.
		share := max(q.workers*f.weight/q.weights, min(f.weight/lightest, highestFloor, q.workers))
		if (q.running < q.workers || f.running < share) && (first == nil || f.turn < first.turn) {
			first = f
		}
	}
	return first
}

func (q *Queue[K]) run(job func()) {
	select {
	case q.spare <- job:
	default:
		go q.serve(job)
	}
}

func (q *Queue[K]) serve(job func()) {
	for {
		job()
		select {
		case job = <-q.spare:
		case <-time.After(linger):
			return
		}
	}
}
