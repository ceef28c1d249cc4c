package fairqueue

import (
	"sync"
	"time"
)

type state uint8

const (
	idle state = iota
	queued
	// deferred is a key that only AddLater has asked for.
	deferred
	// urgent is a key that AddFirst has asked for.
	urgent
	working
	// stale is a key that was added while it was worked on, and must run again. With AddFirst it becomes staleUrgent.
	stale
	staleUrgent
)

// maxUrgentRun is how many urgent keys in a row may go ahead of the others.
const maxUrgentRun = 7

// Flow is one party's keys, run in the order of their arrival. It starts paused.
type Flow[K comparable] struct {
	queue  *Queue[K]
	weight int
	work   func(K)
	done   sync.WaitGroup
	// Took, if it is set before the flow first runs, gets the time from each Add until the work that it asked for is done.
	Took func(time.Duration)

	// The queue's mutex guards the rest.
	// first, order and later have the urgent, the queued and the deferred keys. A key that moves to an earlier list leaves
	// its entry behind, which is dropped when it reaches the head.
	first, order, later []K
	// urgentRun and fromLater say whose turn it is.
	urgentRun int
	fromLater bool
	states    map[K]state
	// asked has the first Add of each key that no work has begun on since.
	asked          map[K]time.Time
	timers         map[K]*timer
	turn           float64
	running        int
	paused, closed bool
	// counted says that the weight is part of the queue's, and resting that Rest's time has yet to pass.
	counted, resting bool
}

type timer struct {
	*time.Timer
	due time.Time
}

// Flow adds a flow whose keys are passed to work.
func (q *Queue[K]) Flow(weight int, work func(K)) *Flow[K] {
	return &Flow[K]{
		queue: q, weight: max(weight, 1), work: work,
		states: map[K]state{}, asked: map[K]time.Time{}, timers: map[K]*timer{}, paused: true,
	}
}

// Add has the key worked on, starting at some time after this call.
func (f *Flow[K]) Add(key K) {
	f.update(func() { f.add(key) })
}

// AddFirst is Add for a key whose work has begun, and should be finished before new work begins. Such keys go ahead of
// the others, but leave them a turn now and then.
func (f *Flow[K]) AddFirst(key K) {
	f.update(func() { f.addFirst(key) })
}

// AddLater is Add for a key that is not urgent. Such keys get every other turn while there are others.
func (f *Flow[K]) AddLater(key K) {
	f.update(func() {
		switch f.states[key] {
		case idle:
			if !f.closed {
				f.states[key], f.later = deferred, append(f.later, key)
			}
		case working:
			f.states[key] = stale
		}
	})
}

// AddAfter adds the key after a delay, unless it is already due sooner.
func (f *Flow[K]) AddAfter(key K, delay time.Duration) {
	f.update(func() {
		next := &timer{due: time.Now().Add(delay)}
		earlier := f.timers[key]
		if f.closed || earlier != nil && !earlier.due.After(next.due) {
			return
		}
		if earlier != nil {
			earlier.Stop()
		}
		f.timers[key] = next
		next.Timer = time.AfterFunc(delay, func() {
			f.update(func() {
				if f.timers[key] == next {
					delete(f.timers, key)
				}
				f.add(key)
			})
		})
	})
}

// Forget takes back the key's AddAfter.
func (f *Flow[K]) Forget(key K) {
	f.queue.mu.Lock()
	defer f.queue.mu.Unlock()
	if t := f.timers[key]; t != nil {
		t.Stop()
		delete(f.timers, key)
	}
}

// Pause holds the flow's keys back, or lets them run again. Work that has started goes on.
func (f *Flow[K]) Pause(paused bool) {
	f.update(func() { f.paused = paused })
}

// Rest holds the flow's keys back for a time, unless it already rests.
func (f *Flow[K]) Rest(d time.Duration) {
	f.update(func() {
		if !f.resting {
			f.resting = true
			time.AfterFunc(d, func() { f.update(func() { f.resting = false }) })
		}
	})
}

// Len returns how many keys wait, for their turn or for their time.
func (f *Flow[K]) Len() int {
	f.queue.mu.Lock()
	defer f.queue.mu.Unlock()
	return len(f.states) - f.running + len(f.timers)
}

// Backlog returns how many keys wait for their turn.
func (f *Flow[K]) Backlog() int {
	f.queue.mu.Lock()
	defer f.queue.mu.Unlock()
	return len(f.states) - f.running
}

// Close drops the keys that wait and returns when the running ones have ended.
func (f *Flow[K]) Close() {
	f.update(func() {
		f.closed, f.first, f.order, f.later = true, nil, nil, nil
		for _, t := range f.timers {
			t.Stop()
		}
	})
	f.done.Wait()
}

// update makes a change under the queue's lock, and starts whatever it made ready.
func (f *Flow[K]) update(change func()) {
	q := f.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	change()
	ready := f.pending() && !f.paused && !f.resting
	if active := ready || f.running > 0; active && !f.counted {
		q.weights, f.counted = q.weights+f.weight, true
	} else if !active && f.counted {
		q.weights, f.counted = q.weights-f.weight, false
	}
	if !ready {
		delete(q.waiting, f)
	} else if _, ok := q.waiting[f]; !ok {
		// A flow saves up no turns while it is idle.
		f.turn = max(f.turn, q.now)
		q.waiting[f] = struct{}{}
	}
	q.dispatch()
}

func (f *Flow[K]) add(key K) {
	f.noteAsked(key)
	switch {
	case f.closed:
	case f.states[key] == idle, f.states[key] == deferred:
		f.states[key] = queued
		f.order = append(f.order, key)
	case f.states[key] == working:
		f.states[key] = stale
	}
}

func (f *Flow[K]) addFirst(key K) {
	f.noteAsked(key)
	switch state := f.states[key]; {
	case f.closed:
	case state == idle, state == deferred, state == queued:
		f.states[key] = urgent
		f.first = append(f.first, key)
	case state == working, state == stale:
		f.states[key] = staleUrgent
	}
}

func (f *Flow[K]) noteAsked(key K) {
	if _, earlier := f.asked[key]; !earlier && !f.closed && f.Took != nil {
		f.asked[key] = time.Now()
	}
}

// pending reports whether a key waits for its turn.
func (f *Flow[K]) pending() bool {
	for len(f.order) > 0 && f.states[f.order[0]] != queued {
		shift(&f.order)
	}
	for len(f.later) > 0 && f.states[f.later[0]] != deferred {
		shift(&f.later)
	}
	return len(f.first)+len(f.order)+len(f.later) > 0
}

// next removes the key whose turn it is. One must be pending.
func (f *Flow[K]) next() K {
	if len(f.first) > 0 && (f.urgentRun < maxUrgentRun || len(f.order)+len(f.later) == 0) {
		f.urgentRun++
		return shift(&f.first)
	}
	f.urgentRun = 0
	if f.fromLater = len(f.order) == 0 || len(f.later) > 0 && !f.fromLater; f.fromLater {
		return shift(&f.later)
	}
	return shift(&f.order)
}

func shift[K any](keys *[]K) K {
	key := (*keys)[0]
	if *keys = (*keys)[1:]; len(*keys) == 0 {
		*keys = nil
	}
	return key
}

func (f *Flow[K]) start() {
	key := f.next()
	f.states[key] = working
	if !f.pending() {
		delete(f.queue.waiting, f)
	}
	asked, timed := f.asked[key]
	delete(f.asked, key)
	f.running++
	f.queue.running++
	f.done.Add(1)
	f.queue.run(func() {
		defer f.done.Done()
		f.work(key)
		if timed {
			f.Took(time.Since(asked))
		}
		f.update(func() { f.finish(key) })
	})
}

func (f *Flow[K]) finish(key K) {
	f.running--
	f.queue.running--
	ended := f.states[key]
	delete(f.states, key)
	switch ended {
	case stale:
		f.add(key)
	case staleUrgent:
		f.addFirst(key)
	}
}
