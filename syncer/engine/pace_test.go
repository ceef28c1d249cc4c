package engine

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
)

func TestACopyKeepsItsPlaceLongerOnlyWhileTheSchedulerIsSlow(t *testing.T) {
	for name, c := range map[string]struct {
		// Other copies land one a second, each after this wait.
		others time.Duration
		want   time.Duration
	}{
		"it is passed by": {time.Millisecond, landingPatience},
		"none lands":      {time.Hour, landingPatience},
		"all are slow":    {2 * time.Second, slowPatience},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var r runway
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
