package gateway

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/link"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
)

// route puts the routes in force, and tells the cell if its targets have changed.
func (s *Session) route(ctx context.Context, r routes) error {
	s.routes.Store(&r)
	targets := r.targets()
	if s.routed != nil && slices.Equal(*s.routed, targets) {
		return nil
	}
	s.routed = nil
	err := put(ctx, s, link.RoutesPath, targets)
	if err == nil {
		s.routed = &targets
	}
	return err
}

// dial is the node's end of the tunnel. It dials no address that the cell names, only one that its routes have.
func (s *Session) dial(ctx context.Context, to link.Target) (net.Conn, error) {
	endpoints, allowed := (*s.routes.Load())[to]
	if !allowed {
		denied.Inc()
		return nil, link.ErrNotAllowed
	}
	if len(endpoints) == 0 {
		return nil, errors.New("the Service has no endpoints")
	}
	return (&net.Dialer{}).DialContext(ctx, to.Network, endpoints[rand.IntN(len(endpoints))].String())
}

// Tunnel opens a flow to a port of the cell's pod.
func (s *Session) Tunnel(ctx context.Context, network string, port uint16, hostNetwork bool) (*link.Flow, error) {
	address, err := netip.ParseAddr(s.podIP(hostNetwork))
	if err != nil {
		return nil, err
	}
	return s.link.Tunnel(ctx, link.Target{Network: network, Address: netip.AddrPortFrom(address, port)})
}

func (s *Session) podIP(hostNetwork bool) string {
	if hostNetwork {
		return s.instance.HostIP
	}
	return s.instance.PodIP
}

// show returns the pod as its kubelet sees it. A tunnelled pod's address is hidden from the cluster, which would send
// its Services' traffic there, and the kubelet would keep on writing it.
func (s *Session) show(pod *corev1.Pod) *corev1.Pod {
	view := shown(pod)
	if c, _ := podspec.Condition(pod, corev1.PodReadyToStartContainers); s.tunnelled && c.Status == corev1.ConditionTrue {
		ip := s.podIP(pod.Spec.HostNetwork)
		view.Status.PodIP, view.Status.PodIPs = ip, []corev1.PodIP{{IP: ip}}
	}
	return view
}
