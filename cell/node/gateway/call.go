package gateway

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"strconv"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/link"
)

// A VM that boots drops or refuses calls, and its pod waits for the first that it takes.
var redials = wait.Backoff{Duration: 50 * time.Millisecond, Factor: 1.3, Jitter: 0.3, Cap: 2 * time.Second, Steps: 100}

const (
	dialTimeout = 5 * time.Second
	// steady is how long a link must last for the next dial to be quick again.
	steady = 10 * time.Second
)

// addressOf returns where the node is to dial a Cell's VM, or "" if it is not to.
func addressOf(cell *infrav1.Cell) string {
	status := &cell.Status
	if !cell.Tunnelled() || status.Instance == nil || status.ClaimedBy != "" || cell.DeletionTimestamp != nil {
		return ""
	}
	host := cmp.Or(status.Instance.PublicIP, status.Instance.HostIP)
	if host == "" {
		return ""
	}
	return net.JoinHostPort(host, strconv.Itoa(link.TunnelPort))
}

// callCells keeps one caller for each Cell that is to be dialled, until the context ends.
func (g *Gateway) callCells(ctx context.Context, certificate func() (tls.Certificate, error)) {
	var callers sync.WaitGroup
	defer callers.Wait()
	defer context.AfterFunc(ctx, g.toCall().ShutDown)()
	for {
		name, ended := g.toCall().Get()
		if ended {
			return
		}
		// Until Done, the queue gives the name to no other.
		callers.Go(func() {
			defer g.toCall().Done(name)
			g.call(ctx, name, certificate)
		})
	}
}

func (g *Gateway) call(ctx context.Context, name string, certificate func() (tls.Certificate, error)) {
	for backoff := redials; ctx.Err() == nil; {
		var cell infrav1.Cell
		if g.Client.Get(ctx, client.ObjectKey{Name: name}, &cell) != nil || addressOf(&cell) == "" {
			return
		}
		began := time.Now()
		own, err := certificate()
		var conn net.Conn
		if err == nil {
			conn, err = (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", addressOf(&cell))
		}
		if err != nil {
			ctrl.LoggerFrom(ctx).V(1).Info("Cannot call a cell", "cell", name, "reason", err)
		} else if session := g.answer(ctx, conn, own); session != nil {
			if g.hold(ctx, session); time.Since(began) > steady {
				backoff = redials
			}
		}
		select {
		case <-time.After(backoff.Step()):
		case <-ctx.Done():
		}
	}
}
