package gateway

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	ctrl "sigs.k8s.io/controller-runtime"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/link"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/node/netpolicy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/upgradeproxy"
)

// Session is one connection of a cell.
type Session struct {
	// Pod is the only one that the cell may know of. A warm cell has none.
	Pod infrav1.CellPod

	gateway      *Gateway
	link         *link.Link
	cell, tenant string
	instance     infrav1.CellInstance
	*record
	// streams counts users' requests that the cell is answering.
	streams atomic.Int32

	// view and policy are the changes that may alter the cell's view and its rules.
	view, policy *interest
	// rules allow nothing until they have been worked out.
	rules atomic.Pointer[netpolicy.Rules]

	tunnelled bool
	leads     atomic.Pointer[leads]
	// routed is what the cell was last told of those, if that is known. Only serve uses it.
	routed *[]link.Target
}

func newSession(g *Gateway, cell *infrav1.Cell, opened *link.Link) *Session {
	s := &Session{
		Pod: cell.Spec.Pod, gateway: g, link: opened, cell: cell.Name, tenant: cell.Spec.TenantID, instance: *cell.Status.Instance,
		record: g.record(cell.Name), view: newInterest(cell.Name), policy: newInterest(cell.Name, policiesTopic(cell.Spec.Pod.Namespace)),
	}
	if s.tunnelled = cell.Tunnelled(); s.tunnelled {
		opened.CarryFlows()
	}
	s.leads.Store(&leads{})
	s.rules.Store(&netpolicy.Rules{Ingress: netpolicy.Direction{Isolated: true}, Egress: netpolicy.Direction{Isolated: true}})
	return s
}

func (s *Session) warm() bool { return s.Pod.UID == "" }

// serve answers the cell and keeps its view current, until the link or the context ends.
func (s *Session) serve(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	var answering sync.WaitGroup
	answering.Go(func() {
		defer cancel()
		s.link.Serve(s.handler())
	})
	defer answering.Wait()
	defer s.link.Close()
	context.AfterFunc(ctx, s.link.Close)

	// The cell learns of its pod only once the pod's NetworkPolicies are in force there.
	enforced := make(chan struct{})
	answering.Go(func() { s.enforce(ctx, sync.OnceFunc(func() { close(enforced) })) })
	select {
	case <-enforced:
	case <-ctx.Done():
	}

	var sent versions
	for ctx.Err() == nil {
		var again <-chan time.Time
		now, err := s.push(ctx, sent)
		if sent = now; err != nil && ctx.Err() == nil {
			ctrl.LoggerFrom(ctx).V(1).Info("Cannot update a cell's view", "cell", s.cell, "reason", err)
			again = time.After(time.Second)
		}
		select {
		case <-s.view.stale:
		case <-again:
		case <-ctx.Done():
		}
	}
}

// Get returns the kubelet's answer to a path, which may have a query.
func (s *Session) Get(ctx context.Context, path string) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, link.URL+link.KubeletPath+path, nil)
	if err != nil {
		return nil, err
	}
	return s.do(request)
}

// StatusError is an answer from the cell that is not a success.
type StatusError int

func (e StatusError) Error() string { return fmt.Sprintf("the cell answered with status %d", int(e)) }

func (s *Session) do(request *http.Request) (io.ReadCloser, error) {
	response, err := s.link.Transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode/100 != 2 {
		_ = response.Body.Close()
		return nil, StatusError(response.StatusCode)
	}
	return response.Body, nil
}

// ServeHTTP passes a request for the kubelet's API on to the cell, upgrades included.
func (s *Session) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.streams.Add(1)
	defer s.streams.Add(-1)
	target, _ := url.Parse(link.URL + link.KubeletPath) // It is a constant.
	proxy := httputil.ReverseProxy{
		Transport: s.link.Transport, FlushInterval: -1,
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			// The cell must not learn the caller's token.
			r.Out.Header.Del("Authorization")
		},
		ModifyResponse: func(response *http.Response) error {
			// Nor may it send the caller elsewhere.
			if response.StatusCode/100 == 3 {
				return StatusError(response.StatusCode)
			}
			// A command whose stream is cut must not seem to have succeeded.
			if strings.HasPrefix(r.URL.Path, "/exec/") || strings.HasPrefix(r.URL.Path, "/attach/") {
				upgradeproxy.ReportInterruption(context.Background(), response)
			}
			return nil
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			http.Error(w, "reaching the pod's VM: "+err.Error(), http.StatusBadGateway)
		},
	}
	proxy.ServeHTTP(w, r)
}

// Busy reports whether a request that was passed on is still being answered.
func (s *Session) Busy() bool { return s.streams.Load() > 0 }
