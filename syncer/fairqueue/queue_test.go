package fairqueue

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
)

// counted returns a running flow whose keys each take a second of the bubble's time, and the number that it has begun.
func counted(t *testing.T, q *Queue[int], weight int) (*Flow[int], func() int) {
	t.Helper()
	var begun atomic.Int64
	f := q.Flow(weight, func(int) {
		begun.Add(1)
		time.Sleep(time.Second)
	})
	f.Pause(false)
	t.Cleanup(f.Close)
	return f, func() int {
		synctest.Wait()
		return int(begun.Load())
	}
}

func fill(f *Flow[int]) {
	for key := range 10000 {
		f.Add(key)
	}
}

func TestWorkersAreSharedByWeightWithNoCreditForIdleness(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := pool(t, 24)
		light, lightRuns := counted(t, q, 1)
		heavy, heavyRuns := counted(t, q, 3)
		fill(light)
		time.Sleep(50*time.Second + time.Millisecond)
		alone := lightRuns()
		fill(heavy)
		time.Sleep(50 * time.Second)
		g := NewWithT(t)
		g.Expect(alone).To(Equal(51 * 24))
		g.Expect(float64(heavyRuns()) / float64(lightRuns()-alone)).To(BeNumerically("~", 3, 0.1))
	})
}

func TestWeightsHoldWithMoreFlowsThanWorkers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := pool(t, 24)
		var runs []func() int
		for i := range 100 {
			f, count := counted(t, q, 1+2*(i%2))
			for key := range 500 {
				f.Add(key)
			}
			runs = append(runs, count)
		}
		time.Sleep(time.Minute)
		NewWithT(t).Expect(float64(runs[99]()) / float64(runs[98]())).To(BeNumerically("~", 3, 0.1))
	})
}

func TestAForgottenKeyNeitherWaitsNorRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, runs := counted(t, pool(t, 4), 1)
		f.AddAfter(1, time.Minute)
		f.Forget(1)
		waiting := f.Len()
		time.Sleep(time.Hour)
		NewWithT(t).Expect([]int{waiting, runs()}).To(Equal([]int{0, 0}))
	})
}

func TestASpentPoolStillGrantsEachFlowOneWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := pool(t, 4)
		greedy, greedyRuns := counted(t, q, 100)
		late, lateRuns := counted(t, q, 1)
		fill(greedy)
		fill(late)
		NewWithT(t).Expect([]int{greedyRuns(), lateRuns()}).To(Equal([]int{4, 1}))
	})
}

func TestAKeyWaitsOnceAndNeverRunsBesideItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewWithT(t)
		f, runs := counted(t, pool(t, 4), 1)
		f.Pause(true)
		f.Add(1)
		f.Add(1)
		g.Expect(runs()).To(BeZero())
		f.Pause(false)
		f.Add(1)
		f.Add(1)
		g.Expect(runs()).To(Equal(1))
		time.Sleep(time.Minute)
		g.Expect(runs()).To(Equal(2))
	})
}

func TestTheSoonestDelayWins(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewWithT(t)
		f, runs := counted(t, pool(t, 4), 1)
		for _, delay := range []time.Duration{time.Hour, time.Minute, 2 * time.Hour} {
			f.AddAfter(1, delay)
		}
		g.Expect(runs()).To(BeZero())
		time.Sleep(time.Minute)
		g.Expect(runs()).To(Equal(1))
		time.Sleep(3 * time.Hour)
		g.Expect(runs()).To(Equal(1))
	})
}

func TestCloseWaitsForWhatRunsAndDropsTheRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, start := NewWithT(t), time.Now()
		f, runs := counted(t, pool(t, 2), 1)
		fill(f)
		f.AddAfter(-1, time.Minute)
		f.Close()
		g.Expect(time.Since(start)).To(Equal(time.Second))
		f.Add(-2)
		time.Sleep(time.Hour)
		g.Expect(runs()).To(Equal(2))
	})
}

func TestAFlowThatHangsLeavesAnotherItsShare(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := pool(t, 24)
		hung := q.Flow(1, func(int) { time.Sleep(time.Hour) })
		t.Cleanup(hung.Close)
		hung.Pause(false)
		fill(hung)
		other, runs := counted(t, q, 1)
		fill(other)
		NewWithT(t).Expect(runs()).To(Equal(12))
	})
}

func TestAFlowRests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewWithT(t)
		f, runs := counted(t, pool(t, 4), 1)
		f.Rest(time.Minute)
		f.Add(1)
		g.Expect([]int{runs(), f.Len()}).To(Equal([]int{0, 1}))
		time.Sleep(time.Minute)
		g.Expect([]int{runs(), f.Len()}).To(Equal([]int{1, 0}))
	})
}

func TestDeferredKeysTakeEveryOtherTurnAndRunOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var ran []int
		f := pool(t, 1).Flow(1, func(key int) { ran = append(ran, key) })
		for key := range 5 {
			f.AddLater(key)
		}
		f.Add(10)
		f.Add(1)
		f.Add(11)
		f.AddLater(10)
		g := NewWithT(t)
		g.Expect(f.Len()).To(Equal(7))
		f.Pause(false)
		synctest.Wait()
		g.Expect(ran).To(Equal([]int{0, 10, 2, 1, 3, 11, 4}))
		g.Expect(f.Len()).To(BeZero())
	})
}

func TestUrgentKeysGoFirstAndStarveNoOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var ran []int
		f := pool(t, 1).Flow(1, func(key int) { ran = append(ran, key) })
		for _, key := range []int{20, 3, 21, 22} {
			f.Add(key)
		}
		f.AddLater(4)
		for key := range 9 {
			f.AddFirst(key)
			f.Add(key)
		}
		g := NewWithT(t)
		g.Expect(f.Len()).To(Equal(12))
		f.Pause(false)
		synctest.Wait()
		g.Expect(ran).To(Equal([]int{0, 1, 2, 3, 4, 5, 6, 20, 7, 8, 21, 22}))
		g.Expect(f.Len()).To(BeZero())
	})
}

func TestAKeyThatBecomesUrgentWhileItRunsIsNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ran := make(chan int, 10)
		f := pool(t, 1).Flow(1, func(key int) {
			ran <- key
			time.Sleep(time.Second)
		})
		defer f.Close()
		f.Pause(false)
		f.Add(1)
		f.Add(2)
		f.AddFirst(1)
		f.Add(1)
		time.Sleep(time.Minute)
		g := NewWithT(t)
		g.Expect(ran).To(HaveLen(3))
		g.Expect([]int{<-ran, <-ran, <-ran}).To(Equal([]int{1, 1, 2}))
	})
}

// pool returns a queue whose goroutines have gone by the end of the bubble.
func pool(t *testing.T, workers int) *Queue[int] {
	t.Cleanup(func() { time.Sleep(2 * linger) })
	return New[int](workers)
}

func TestAKeyIsTimedFromItsFirstAddUntilItIsDone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, took := NewWithT(t), make(chan time.Duration, 10)
		f := pool(t, 1).Flow(1, func(int) { time.Sleep(time.Second) })
		f.Took = func(d time.Duration) { took <- d }
		defer f.Close()
		f.Add(1)
		f.AddLater(2)
		f.AddAfter(3, time.Hour)
		time.Sleep(5 * time.Second)
		f.Add(1)
		g.Expect(f.Backlog()).To(Equal(2))
		f.Pause(false)
		time.Sleep(time.Minute)
		g.Expect(f.Backlog()).To(BeZero())
		g.Expect(took).To(HaveLen(1))
		g.Expect(<-took).To(BeElementOf(6*time.Second, 7*time.Second))
	})
}
