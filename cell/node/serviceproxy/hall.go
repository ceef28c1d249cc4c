package serviceproxy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"syscall"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/link"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/node/gateway"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

// maxDoors is the most for one tenant, so that none takes all the ports.
const maxDoors = 500

// door leads to one port of a pod.
type door struct {
	cell, network string
	// tenant is the id of the pod's.
	tenant string
	port   uint16
}

func doorTo(pod tunnelled, port corev1.ServicePort) (door, bool) {
	number := port.TargetPort.IntVal
	if port.TargetPort.Type == intstr.String {
		for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
			for _, named := range c.Ports {
				if named.Name == port.TargetPort.StrVal && named.Protocol == port.Protocol {
					number = named.ContainerPort
				}
			}
		}
	}
	return door{string(pod.UID), strings.ToLower(string(port.Protocol)), pod.tenant, uint16(number)}, number != 0 && port.Protocol != corev1.ProtocolSCTP
}

// hall has the doors that are open.
type hall struct {
	life  context.Context
	ip    netip.Addr
	enter func(ctx context.Context, d door, from netip.Addr) (*link.Flow, error)

	mu        sync.Mutex
	byService map[client.ObjectKey]map[door]opening
	// counts has the doors of each tenant.
	counts map[string]int
	// owners has the Service of each door.
	owners map[link.Target]client.ObjectKey
	// last is the port that was tried last. They are taken in rotation, as a closed door's may still be dialled.
	last int32
}

type opening struct {
	port   int32
	socket io.Closer
}

// keep makes these the Service's doors, and returns the port of each that is open.
func (h *hall) keep(service client.ObjectKey, doors []door) (ports map[door]int32, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.byService == nil {
		h.byService, h.counts = map[client.ObjectKey]map[door]opening{}, map[string]int{}
		h.owners = map[link.Target]client.ObjectKey{}
	}
	open, ports := h.byService[service], map[door]int32{}
	if open == nil {
		open = map[door]opening{}
	}
	for d, o := range open {
		if !slices.Contains(doors, d) {
			_ = o.socket.Close()
			delete(open, d)
			delete(h.owners, h.at(d, o))
			if h.counts[d.tenant]--; h.counts[d.tenant] == 0 {
				delete(h.counts, d.tenant)
			}
		}
	}
	for _, d := range doors {
		if _, ok := open[d]; !ok && err == nil {
			var o opening
			if o, err = h.open(d); err == nil {
				open[d], h.owners[h.at(d, o)] = o, service
				h.counts[d.tenant]++
			}
		}
		ports[d] = open[d].port
	}
	if h.byService[service] = open; len(open) == 0 {
		delete(h.byService, service)
	}
	return ports, err
}

func (h *hall) at(d door, o opening) link.Target {
	return link.Target{Network: d.network, Address: netip.AddrPortFrom(h.ip, uint16(o.port))}
}

func (h *hall) misleads(service client.ObjectKey, endpoint link.Target) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return endpoint.Address.Addr() == h.ip && h.owners[endpoint] != service
}

func (h *hall) doorAt(endpoint link.Target) gateway.Door {
	h.mu.Lock()
	defer h.mu.Unlock()
	for d, o := range h.byService[h.owners[endpoint]] {
		if h.at(d, o) == endpoint {
			return gateway.Door{Cell: d.cell, Port: d.port}
		}
	}
	return gateway.Door{}
}

func (h *hall) open(d door) (_ opening, err error) {
	if h.counts[d.tenant] >= maxDoors {
		return opening{}, fmt.Errorf("the tenant's Services have %d ports of tunnelled pods, which is the most", maxDoors)
	}
	const count = names.LastCellProxyPort - names.FirstCellProxyPort + 1
	for range count {
		h.last = (h.last + 1) % count
		o := opening{port: names.FirstCellProxyPort + h.last}
		if _, taken := h.owners[h.at(d, o)]; taken {
			continue
		}
		if o.socket, err = h.listen(d, h.at(d, o).Address); !errors.Is(err, syscall.EADDRINUSE) {
			return o, err
		}
	}
	return opening{}, errors.New("the cell node has no port left")
}

func (h *hall) listen(d door, at netip.AddrPort) (io.Closer, error) {
	enter := func(ctx context.Context, from netip.Addr) (*link.Flow, error) { return h.enter(ctx, d, from) }
	if d.network == "udp" {
		socket, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(at))
		if err == nil {
			go link.RelayDatagrams(h.life, socket, enter)
		}
		return socket, err
	}
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(at))
	if err == nil {
		go link.RelayConnections(h.life, listener, func(*net.TCPConn) link.Open { return enter })
	}
	return listener, err
}
