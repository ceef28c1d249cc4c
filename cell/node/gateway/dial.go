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

// redialBackoff starts short: a booting VM refuses connections, and its pod waits for the first that it accepts.
var redialBackoff = wait.Backoff{Duration: 50 * time.Millisecond, Factor: 1.3, Jitter: 0.3, Cap: 2 * time.Second, Steps: 100}

const (
	dialTimeout = 5 * time.Second
	// backoffResetAfter is how long a link must last for redialBackoff to start over.
	backoffResetAfter = 10 * time.Second
)

// dialAddress returns the address of a tunnelled Cell's VM, or "" if the cell node should not dial it.
func dialAddress(cell *infrav1.Cell) string {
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

// dialCells runs one dialLoop for each tunnelled Cell, until the context ends.
func (g *Gateway) dialCells(ctx context.Context, certificate func() (tls.Certificate, error)) {
	var dialers sync.WaitGroup
	defer dialers.Wait()
	defer context.AfterFunc(ctx, g.dialQueue().ShutDown)()
	for {
		name, ended := g.dialQueue().Get()
		if ended {
			return
		}
		// The queue does not hand out the name again until Done.
		dialers.Go(func() {
			defer g.dialQueue().Done(name)
			g.dialLoop(ctx, name, certificate)
		})
	}
}

func (g *Gateway) dialLoop(ctx context.Context, name string, certificate func() (tls.Certificate, error)) {
	for backoff := redialBackoff; ctx.Err() == nil; {
		var cell infrav1.Cell
		if g.Client.Get(ctx, client.ObjectKey{Name: name}, &cell) != nil || dialAddress(&cell) == "" {
			return
		}
		began := time.Now()
		own, err := certificate()
		var conn net.Conn
		if err == nil {
			conn, err = (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", dialAddress(&cell))
		}
		if err != nil {
			ctrl.LoggerFrom(ctx).V(1).Info("Cannot call a cell", "cell", name, "reason", err)
		} else if connection := g.handshake(ctx, conn, own); connection != nil {
			g.run(ctx, connection)
			if time.Since(began) > backoffResetAfter {
				backoff = redialBackoff
			}
		}
		select {
		case <-time.After(backoff.Step()):
		case <-ctx.Done():
		}
	}
}
