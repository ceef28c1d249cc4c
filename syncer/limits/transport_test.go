package limits

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync/atomic"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/utils/clock"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
)

func TestAWatchIsMeteredWithAnyStatusThatOpensIt(t *testing.T) {
	for _, status := range []int{http.StatusOK, http.StatusPartialContent} {
		t.Run(strconv.Itoa(status), func(t *testing.T) {
			g := NewWithT(t)
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.WriteHeader(status)
				_, _ = io.WriteString(w, "event")
			}))
			defer server.Close()
			var eventSize atomic.Int64
			request, err := http.NewRequestWithContext(context.WithValue(t.Context(), eventSizeKey{}, &eventSize), http.MethodGet, server.URL, nil)
			g.Expect(err).NotTo(HaveOccurred())
			response, err := NewMeter(infrav1.Limits{}, clock.RealClock{}, Hooks{}).WrapTransport(server.Client().Transport).RoundTrip(request)
			g.Expect(err).NotTo(HaveOccurred())
			defer func() { _ = response.Body.Close() }()
			g.Expect(io.ReadAll(response.Body)).To(BeEquivalentTo("event"))
			g.Expect(eventSize.Load()).To(BeEquivalentTo(len("event")))
		})
	}
}
