package integration

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer"
)

// replaceByAStandby stops the syncer of a space's tenant, and starts it again as a standby that preloads before it leads.
func replaceByAStandby(s *space, p *process) {
	s.Expect(p.stop()).To(Succeed())
	s.inTenant.create(s.pod("before"))

	var mu sync.Mutex
	var sent []*http.Request
	record := func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			mu.Lock()
			sent = append(sent, r)
			mu.Unlock()
			return next.RoundTrip(r)
		})
	}
	count := func(matches func(*http.Request) bool) func() int {
		return func() int {
			mu.Lock()
			defer mu.Unlock()
			return len(slices.DeleteFunc(slices.Clone(sent), func(r *http.Request) bool { return !matches(r) }))
		}
	}
	writes := count(func(r *http.Request) bool { return r.Method != http.MethodGet })
	podWatches := count(func(r *http.Request) bool {
		query := r.URL.Query()
		// An older server refuses a streamed list, and is then sent a second watch.
		return r.URL.Path == "/api/v1/pods" && query.Has("watch") && (query.Has("sendInitialEvents") || !query.Has("labelSelector"))
	})

	won := make(chan struct{})
	s.Expect(p.startWith(func(ctx context.Context, mgr ctrl.Manager, o syncer.Options) error {
		leader, err := syncer.NewLeader(ctx, mgr, o, record)
		return errors.Join(err, syncer.Serve(ctx, mgr, o), mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
			finish := leader.Preload(ctx)
			select {
			case <-won:
			case <-ctx.Done():
			}
			if !finish() {
				return errors.New("a watch has broken")
			}
			return leader.Start()
		})))
	})).To(Succeed())
	s.Eventually(podWatches).Should(Equal(2))
	s.inTenant.create(s.pod("during"))
	s.Consistently(writes).Should(BeZero())

	close(won)
	await[*corev1.Pod](s.inSuper, "before")
	await[*corev1.Pod](s.inSuper, "during")
	s.Expect(podWatches()).To(Equal(2), "the leader keeps the caches")
}
