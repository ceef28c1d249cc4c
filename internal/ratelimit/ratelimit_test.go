package ratelimit

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
)

func TestACallerWaitsOnlyForItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, s, limits := NewWithT(t), &Limiter{}, Limits{PerSecond: 1, Burst: 3, MaxInFlight: 1, MaxWaiting: 1}
		enter := func(name string) (func(), error) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second/2)
			defer cancel()
			return s.Acquire(ctx, name, limits)
		}
		release, err := enter("greedy")
		g.Expect(err).NotTo(HaveOccurred())
		second := make(chan func(), 1)
		go func() { release, _ := enter("greedy"); second <- release }()
		synctest.Wait()
		g.Expect(second).NotTo(Receive())
		g.Expect(enter("greedy")).Error().To(MatchError("more than 2 at once"))

		modest, err := enter("modest")
		g.Expect(err).NotTo(HaveOccurred())
		modest()
		release()
		(<-second)()
		release, err = enter("greedy")
		g.Expect(err).NotTo(HaveOccurred())
		release()
		g.Expect(enter("greedy")).Error().To(MatchError("more than 1 requests a second"))

		time.Sleep(time.Minute)
		synctest.Wait()
		g.Expect(s.callers).To(BeEmpty())
	})
}
