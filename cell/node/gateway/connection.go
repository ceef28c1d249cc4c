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

// Connection is the authenticated link to one cell.
type Connection struct {
	// Pod is the only pod that the cell may see. It is zero for a warm cell.
	Pod infrav1.CellPod

	gateway      *Gateway
	link         *link.Link
	cell, tenant string
	instance     infrav1.CellInstance
	*cellState
	// streams counts the open logs, exec, attach and port-forward requests.
	streams atomic.Int32

	// view and policy signal the changes that may affect the cell's view and its rules.
	view, policy *subscription
	// rules deny all traffic until they are first resolved.
	rules atomic.Pointer[netpolicy.Rules]

	tunnelled bool
	services  atomic.Pointer[serviceIndex]
	// sentRoutes are the destinations last sent to the cell, or nil if that is unknown. Only serve uses it.
	sentRoutes *[]link.Destination
}

func newConnection(g *Gateway, cell *infrav1.Cell, opened *link.Link) *Connection {
	c := &Connection{
		Pod: cell.Spec.Pod, gateway: g, link: opened, cell: cell.Name, tenant: cell.Spec.TenantID, instance: *cell.Status.Instance,
		cellState: g.stateOf(cell.Name), view: newSubscription(cell.Name), policy: newSubscription(cell.Name, policiesTopic(cell.Spec.Pod.Namespace)),
	}
	c.tunnelled = cell.Tunnelled()
	if c.tunnelled {
		opened.EnableTunnel()
	}
	c.services.Store(&serviceIndex{})
	c.rules.Store(&netpolicy.Rules{Ingress: netpolicy.Direction{Isolated: true}, Egress: netpolicy.Direction{Isolated: true}})
	return c
}

func (c *Connection) warm() bool { return c.Pod.UID == "" }

// serve answers the cell's requests and keeps its view up to date, until the link or the context ends.
func (c *Connection) serve(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	var answering sync.WaitGroup
	answering.Go(func() {
		defer cancel()
		c.link.Serve(c.handler())
	})
	defer answering.Wait()
	defer c.link.Close()
	context.AfterFunc(ctx, c.link.Close)

	// The pod is sent to the cell only once the VM enforces its NetworkPolicies.
	enforced := make(chan struct{})
	answering.Go(func() { c.enforce(ctx, sync.OnceFunc(func() { close(enforced) })) })
	select {
	case <-enforced:
	case <-ctx.Done():
	}

	var sent versions
	for ctx.Err() == nil {
		var again <-chan time.Time
		now, err := c.push(ctx, sent)
		sent = now
		if err != nil && ctx.Err() == nil {
			ctrl.LoggerFrom(ctx).V(1).Info("Cannot update a cell's view", "cell", c.cell, "reason", err)
			again = time.After(time.Second)
		}
		select {
		case <-c.view.changed:
		case <-again:
		case <-ctx.Done():
		}
	}
}

// Get sends a GET to the cell's kubelet, and returns the body. The path may have a query.
func (c *Connection) Get(ctx context.Context, path string) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, link.URL+link.KubeletPath+path, nil)
	if err != nil {
		return nil, err
	}
	return c.do(request)
}

// StatusError is the HTTP status of a request that the cell failed.
type StatusError int

func (e StatusError) Error() string { return fmt.Sprintf("the cell answered with status %d", int(e)) }

func (c *Connection) do(request *http.Request) (io.ReadCloser, error) {
	response, err := c.link.Transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode/100 != 2 {
		_ = response.Body.Close()
		return nil, StatusError(response.StatusCode)
	}
	return response.Body, nil
}

// ServeHTTP proxies a request for the kubelet API to the cell, including upgrades.
func (c *Connection) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c.streams.Add(1)
	defer c.streams.Add(-1)
	destination, _ := url.Parse(link.URL + link.KubeletPath) // It is a constant.
	proxy := httputil.ReverseProxy{
		Transport: c.link.Transport, FlushInterval: -1,
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(destination)
			// The cell must not learn the caller's token.
			r.Out.Header.Del("Authorization")
		},
		ModifyResponse: func(response *http.Response) error {
			// A cell must not redirect the caller.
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

// Busy reports whether a proxied request is still open.
func (c *Connection) Busy() bool { return c.streams.Load() > 0 }
