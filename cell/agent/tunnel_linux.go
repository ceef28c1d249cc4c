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

// tunnel is the state of the Service proxy that replaces kube-proxy in a tunnelled cell.
type tunnel struct {
	once  sync.Once
	proxy *network.TunnelProxy
	// routed is set once the first routes from the cell node are in force.
	routed atomic.Bool
}

// connect keeps the cell connected to the cell node until the context ends.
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

// serveTunnel adds the tunnel's handlers to a link's mux.
func (c *cell) serveTunnel(ctx context.Context, mux *http.ServeMux) error {
	host, hostErr := netip.ParseAddr(c.welcome.Instance.HostIP)
	pod, podErr := netip.ParseAddr(c.welcome.Instance.PodIP)
	if err := errors.Join(hostErr, podErr); err != nil {
		return err
	}
	c.tunnel.once.Do(func() { c.tunnel.proxy = &network.TunnelProxy{Host: host, Pod: pod, Open: c.node.Tunnel} })
	mux.HandleFunc("PUT "+link.RoutesPath, func(w http.ResponseWriter, r *http.Request) {
		var destinations []link.Destination
		err := json.NewDecoder(r.Body).Decode(&destinations)
		if err == nil {
			err = c.tunnel.proxy.Route(ctx, destinations)
		}
		if err != nil {
			c.warn(ctx, "CellSetUpFailed", err)
			w.WriteHeader(http.StatusInternalServerError)
			return
		}
		c.tunnel.routed.Store(true)
	})
	mux.Handle("POST "+link.TunnelPath, link.TunnelHandler(func(ctx context.Context, to link.Destination) (net.Conn, error) {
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
