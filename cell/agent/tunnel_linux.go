package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"sync/atomic"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/agent/network"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/link"
)

// tunnel is what a cell has in place of kube-proxy when the node dials it.
type tunnel struct {
	once     sync.Once
	entrance *network.Entrance
	// routed is set once the node's first targets are in force.
	routed atomic.Bool
}

// connect keeps the cell linked to the node until the context ends.
func (c *cell) connect(ctx context.Context, welcomed func(link.Welcome) (http.Handler, error)) error {
	if !c.Tunnel {
		c.node.Run(ctx, welcomed)
		return nil
	}
	listener, err := net.Listen("tcp", fmt.Sprint(":", link.TunnelPort))
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	c.node.Listen(ctx, listener, welcomed)
	return nil
}

// serveTunnel adds the tunnel's paths to a link's.
func (c *cell) serveTunnel(ctx context.Context, mux *http.ServeMux) error {
	host, hostErr := netip.ParseAddr(c.welcome.Instance.HostIP)
	pod, podErr := netip.ParseAddr(c.welcome.Instance.PodIP)
	if err := errors.Join(hostErr, podErr); err != nil {
		return err
	}
	c.tunnel.once.Do(func() { c.tunnel.entrance = &network.Entrance{Host: host, Pod: pod, Open: c.node.Tunnel} })
	mux.HandleFunc("PUT "+link.RoutesPath, func(w http.ResponseWriter, r *http.Request) {
		var targets []link.Target
		err := json.NewDecoder(r.Body).Decode(&targets)
		if err == nil {
			err = c.tunnel.entrance.Route(ctx, targets)
		}
		if err != nil {
			c.warn(ctx, "CellSetUpFailed", err)
			w.WriteHeader(http.StatusInternalServerError)
			return
		}
		c.tunnel.routed.Store(true)
	})
	mux.Handle("POST "+link.TunnelPath, link.Outlet(func(ctx context.Context, to link.Target) (net.Conn, error) {
		if address := to.Address.Addr(); address != host && address != pod {
			return nil, link.ErrNotAllowed
		}
		return (&net.Dialer{}).DialContext(ctx, to.Network, to.Address.String())
	}))
	return nil
}

func (c *cell) servicesRouted(ctx context.Context) bool {
	if c.Tunnel {
		return c.tunnel.routed.Load()
	}
	return network.ServicesRouted(ctx)
}
