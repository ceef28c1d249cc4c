package gateway

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"net/http"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/link"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/node/index"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
)

// maxTenantFlows keeps one tenant's cells from using all the cell node's outgoing ports.
const maxTenantFlows = 4096

// sendRoutes sends the cell its destinations, if they have changed.
func (c *Connection) sendRoutes(ctx context.Context, r serviceIndex) error {
	destinations := r.destinations()
	if c.sentRoutes != nil && slices.Equal(*c.sentRoutes, destinations) {
		return nil
	}
	c.sentRoutes = nil
	err := put(ctx, c, link.RoutesPath, destinations)
	if err == nil {
		c.sentRoutes = &destinations
	}
	return err
}

// tunnelHandler serves the flows that the cell opens, up to its tenant's limit.
func (c *Connection) tunnelHandler() http.Handler {
	tunnel := link.TunnelHandler(c.dial)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer c.gateway.countFlows(c.tenant, -1)
		if c.gateway.countFlows(c.tenant, 1) > maxTenantFlows {
			http.Error(w, "the tenant's cells have too many connections", http.StatusTooManyRequests)
			return
		}
		tunnel.ServeHTTP(w, r)
	})
}

func (g *Gateway) countFlows(tenant string, more int) (now int) {
	g.locked(func() {
		now = g.flows[tenant] + more
		g.flows[tenant] = now
		if now == 0 {
			delete(g.flows, tenant)
		}
	})
	return now
}

// dial connects to a current endpoint of the Service that the cell asks for. It does not use the endpoints in the
// cell's view: a cell can stall updates until those addresses belong to another tenant.
func (c *Connection) dial(ctx context.Context, to link.Destination) (net.Conn, error) {
	service := &corev1.Service{}
	var endpoints []netip.AddrPort
	key, allowed := (*c.services.Load())[to]
	allowed = allowed && c.gateway.Client.Get(ctx, key, service) == nil
	if allowed {
		all, err := index.Slices(ctx, c.gateway.Client, service)
		if err != nil {
			return nil, err
		}
		endpoints, allowed = routesOf(service, all)[to]
	}
	if !allowed {
		deniedRequests.Inc()
		return nil, link.ErrNotAllowed
	}
	endpoints = slices.DeleteFunc(endpoints, func(at netip.AddrPort) bool {
		return c.gateway.IsForeignPort != nil && c.gateway.IsForeignPort(key, link.Destination{Network: to.Network, Address: at})
	})
	if len(endpoints) == 0 {
		return nil, errors.New("the Service has no endpoints")
	}
	endpoints = slices.DeleteFunc(endpoints, func(at netip.AddrPort) bool { return !c.mayDial(to.Network, at) })
	if len(endpoints) == 0 {
		return nil, link.ErrNotAllowed
	}
	return (&net.Dialer{}).DialContext(ctx, to.Network, endpoints[rand.IntN(len(endpoints))].String())
}

// Tunnel opens a flow to a port of the cell's pod.
func (c *Connection) Tunnel(ctx context.Context, network string, port uint16, hostNetwork bool) (*link.Flow, error) {
	address, err := netip.ParseAddr(c.podIP(hostNetwork))
	if err != nil {
		return nil, err
	}
	return c.link.Tunnel(ctx, link.Destination{Network: network, Address: netip.AddrPortFrom(address, port)})
}

func (c *Connection) podIP(hostNetwork bool) string {
	if hostNetwork {
		return c.instance.HostIP
	}
	return c.instance.PodIP
}

// podForKubelet returns the pod as the cell's kubelet should see it. It adds a tunnelled pod's address, which setPodIP
// keeps out of the cluster and which the kubelet would otherwise keep writing.
func (c *Connection) podForKubelet(pod *corev1.Pod) *corev1.Pod {
	view := withoutScheduling(pod)
	sandbox, _ := podspec.Condition(pod, corev1.PodReadyToStartContainers)
	if c.tunnelled && sandbox.Status == corev1.ConditionTrue {
		ip := c.podIP(pod.Spec.HostNetwork)
		view.Status.PodIP, view.Status.PodIPs = ip, []corev1.PodIP{{IP: ip}}
	}
	return view
}
