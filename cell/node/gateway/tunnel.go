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
func (s *Connection) sendRoutes(ctx context.Context, r serviceIndex) error {
	destinations := r.destinations()
	if s.sentRoutes != nil && slices.Equal(*s.sentRoutes, destinations) {
		return nil
	}
	s.sentRoutes = nil
	err := put(ctx, s, link.RoutesPath, destinations)
	if err == nil {
		s.sentRoutes = &destinations
	}
	return err
}

// tunnelHandler serves the flows that the cell opens, up to its tenant's limit.
func (s *Connection) tunnelHandler() http.Handler {
	tunnel := link.TunnelHandler(s.dial)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer s.gateway.countFlows(s.tenant, -1)
		if s.gateway.countFlows(s.tenant, 1) > maxTenantFlows {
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
func (s *Connection) dial(ctx context.Context, to link.Destination) (net.Conn, error) {
	service := &corev1.Service{}
	var endpoints []netip.AddrPort
	key, allowed := (*s.services.Load())[to]
	allowed = allowed && s.gateway.Client.Get(ctx, key, service) == nil
	if allowed {
		all, err := index.Slices(ctx, s.gateway.Client, service)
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
		return s.gateway.IsForeignPort != nil && s.gateway.IsForeignPort(key, link.Destination{Network: to.Network, Address: at})
	})
	if len(endpoints) == 0 {
		return nil, errors.New("the Service has no endpoints")
	}
	endpoints = slices.DeleteFunc(endpoints, func(at netip.AddrPort) bool { return !s.mayDial(to.Network, at) })
	if len(endpoints) == 0 {
		return nil, link.ErrNotAllowed
	}
	return (&net.Dialer{}).DialContext(ctx, to.Network, endpoints[rand.IntN(len(endpoints))].String())
}

// Tunnel opens a flow to a port of the cell's pod.
func (s *Connection) Tunnel(ctx context.Context, network string, port uint16, hostNetwork bool) (*link.Flow, error) {
	address, err := netip.ParseAddr(s.podIP(hostNetwork))
	if err != nil {
		return nil, err
	}
	return s.link.Tunnel(ctx, link.Destination{Network: network, Address: netip.AddrPortFrom(address, port)})
}

func (s *Connection) podIP(hostNetwork bool) string {
	if hostNetwork {
		return s.instance.HostIP
	}
	return s.instance.PodIP
}

// podForKubelet returns the pod as the cell's kubelet should see it. It adds a tunnelled pod's address, which setPodIP
// keeps out of the cluster and which the kubelet would otherwise keep writing.
func (s *Connection) podForKubelet(pod *corev1.Pod) *corev1.Pod {
	view := withoutScheduling(pod)
	if c, _ := podspec.Condition(pod, corev1.PodReadyToStartContainers); s.tunnelled && c.Status == corev1.ConditionTrue {
		ip := s.podIP(pod.Spec.HostNetwork)
		view.Status.PodIP, view.Status.PodIPs = ip, []corev1.PodIP{{IP: ip}}
	}
	return view
}
