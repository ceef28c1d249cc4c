package engine

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/utils/clock"
)

func TestACopyKeepsItsSlotLongerOnlyWhileTheSchedulerIsSlow(t *testing.T) {
	for name, c := range map[string]struct {
		// Other copies settle one a second, each after this wait.
		others time.Duration
		want   time.Duration
	}{
		"it is passed by": {time.Millisecond, inFlightTimeout},
		"none settles":    {time.Hour, inFlightTimeout},
		"all are slow":    {2 * time.Second, slowInFlightTimeout},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := inFlightLimiter{clock: clock.RealClock{}}
				var others sync.WaitGroup
				for i := range 60 {
					others.Go(func() {
						time.Sleep(time.Duration(i) * time.Second)
						news, lands := make(chan struct{}), time.Now().Add(c.others)
						defer time.AfterFunc(c.others, func() { close(news) }).Stop()
						r.await(t.Context(), func() bool { return time.Now().Before(lands) }, news)
					})
				}
				sent := time.Now()
				r.await(t.Context(), func() bool { return true }, nil)
				NewWithT(t).Expect(time.Since(sent)).To(Equal(c.want))
				others.Wait()
			})
		})
	}
}
