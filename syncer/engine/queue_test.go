package engine

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

func TestKeysYieldToABurstOfPodsButNotForEver(t *testing.T) {
	var runs atomic.Int64
	count := func(context.Context, *Session, Key) error {
		runs.Add(1)
		return nil
	}
	g, e := newEngine(t, Controller{Name: "event", Yields: true, Reconcile: count}, Controller{
		Name: "pod", Stage: func(*Session, Key) Stage { return NotCreated },
		Reconcile: func(context.Context, *Session, Key) error { return nil },
	})
	s := syncedSession(t, e, acme, 0)
	s.yielding.Pause(false)
	yields := func(name string) {
		before := runs.Load()
		s.Enqueue(Key{Controller: "event", Name: name})
		g.Eventually(s.yieldingSince.Load).ShouldNot(BeNil())
		g.Eventually(s.yielding.Backlog).Should(Equal(1))
		g.Expect(runs.Load()).To(Equal(before))
	}

	s.Enqueue(Key{Controller: "pod"})
	yields("during a short burst")
	s.creates.Pause(false)
	g.Eventually(runs.Load).Should(BeEquivalentTo(1))

	s.creates.Pause(true)
	s.Enqueue(Key{Controller: "pod"})
	yields("during a long burst")
	s.yieldingSince.Store(new(time.Now().Add(-maxYield)))
	g.Eventually(runs.Load).Should(BeEquivalentTo(2))
}
