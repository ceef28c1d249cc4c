package async

import (
	"context"
	"errors"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

func TestRunner(t *testing.T) {
	g, r, object := NewWithT(t), &Runner{}, types.NamespacedName{Name: "demo"}
	g.SetDefaultEventuallyTimeout(time.Minute)
	queue := workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[reconcile.Request]())
	defer queue.ShutDown()
	g.Expect(r.Start(t.Context(), queue)).To(Succeed())

	ended := make(chan struct{}, 2)
	hang := func(ctx context.Context) error { <-ctx.Done(); ended <- struct{}{}; return nil }
	g.Expect(r.Do(object, "call", "first", hang)).To(MatchError(ErrPending))
	g.Expect(r.Do(object, "other", "first", hang)).To(MatchError(ErrPending))

	finish := make(chan struct{})
	tries, refused := 0, errors.New("refused")
	flaky := func(context.Context) error {
		tries++
		if tries <= 2 {
			return refused
		}
		if tries == 3 {
			return ErrPending
		}
		<-finish
		return nil
	}
	do := func() error { return r.Do(object, "call", "second", flaky) }
	g.Eventually(do).Should(MatchError(refused))
	g.Eventually(ended).Should(Receive(), "a new id ends the old task")
	g.Eventually(do).Should(MatchError(ErrPending), "a failure is forgotten when the work goes on")
	close(finish)
	g.Eventually(do).Should(Succeed())
	g.Expect(tries).To(Equal(4))
	g.Expect(queue.Len()).To(Equal(1))

	r.Forget(object)
	g.Eventually(ended).Should(Receive())
	g.Expect(r.tasks).To(BeEmpty())
}
