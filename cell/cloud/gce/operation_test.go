package gce

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"google.golang.org/api/compute/v1"
	"google.golang.org/api/option"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
)

func TestAWaitThatOutlastsItsCallIsMadeAgain(t *testing.T) {
	g := NewWithT(t)
	var waits atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/projects/p/global/operations/unknown/wait":
			http.NotFound(w, r)
		case r.URL.Path == "/projects/p/global/operations/slow/wait" && waits.Add(1) > 1:
			_, _ = io.WriteString(w, `{"status": "DONE"}`)
		default:
			<-r.Context().Done()
		}
	}))
	defer server.Close()
	api, err := compute.NewService(t.Context(), option.WithEndpoint(server.URL), option.WithHTTPClient(&http.Client{Timeout: 300 * time.Millisecond}))
	g.Expect(err).NotTo(HaveOccurred())
	p := &provider{compute: api, spec: &infrav1.GCECells{Project: "p"}}

	g.Expect(p.await(t.Context(), &compute.Operation{Name: "slow"})).To(HaveField("Status", "DONE"))
	g.Expect(p.await(t.Context(), &compute.Operation{Name: "unknown"})).Error().To(MatchError(ContainSubstring("operations.wait")))
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	g.Expect(p.await(ctx, &compute.Operation{Name: "endless"})).Error().To(MatchError(context.DeadlineExceeded))
}
