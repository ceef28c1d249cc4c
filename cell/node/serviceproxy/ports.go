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

// maxPortsPerTenant keeps one tenant from using all the proxy ports.
const maxPortsPerTenant = 500

// backend is the pod port behind a proxy port.
type backend struct {
	cell, network string
	// tenant is the id of the pod's tenant.
	tenant string
	port   uint16
}

func backendFor(pod tunnelledPod, port corev1.ServicePort) (backend, bool) {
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
	return backend{string(pod.UID), strings.ToLower(string(port.Protocol)), pod.tenant, uint16(number)}, number != 0 && port.Protocol != corev1.ProtocolSCTP
}

// portAllocator opens and closes the proxy ports.
type portAllocator struct {
	ctx      context.Context
	ip       netip.Addr
	openFlow func(ctx context.Context, b backend, from netip.Addr) (*link.Flow, error)

	mu        sync.Mutex
	byService map[client.ObjectKey]map[backend]proxyPort
	// counts holds the number of open ports of each tenant.
	counts map[string]int
	// owners maps each open port to its Service.
	owners map[link.Destination]client.ObjectKey
	// last is the offset of the port that was tried last. Ports are used in rotation, because clients may still dial
	// one that was just closed.
	last int32
}

type proxyPort struct {
	port   int32
	socket io.Closer
}

// sync opens a port for each of the Service's backends and closes its other ports. It returns the port of each backend,
// which is zero if none could be opened.
func (a *portAllocator) sync(service client.ObjectKey, backends []backend) (ports map[backend]int32, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.byService == nil {
		a.byService, a.counts = map[client.ObjectKey]map[backend]proxyPort{}, map[string]int{}
		a.owners = map[link.Destination]client.ObjectKey{}
	}
	open, ports := a.byService[service], map[backend]int32{}
	if open == nil {
		open = map[backend]proxyPort{}
	}
	for b, o := range open {
		if !slices.Contains(backends, b) {
			_ = o.socket.Close()
			delete(open, b)
			delete(a.owners, a.endpoint(b, o))
			a.counts[b.tenant]--
			if a.counts[b.tenant] == 0 {
				delete(a.counts, b.tenant)
			}
		}
	}
	for _, b := range backends {
		if _, ok := open[b]; !ok && err == nil {
			var o proxyPort
			if o, err = a.open(b); err == nil {
				open[b], a.owners[a.endpoint(b, o)] = o, service
				a.counts[b.tenant]++
			}
		}
		ports[b] = open[b].port
	}
	a.byService[service] = open
	if len(open) == 0 {
		delete(a.byService, service)
	}
	return ports, err
}

func (a *portAllocator) endpoint(b backend, o proxyPort) link.Destination {
	return link.Destination{Network: b.network, Address: netip.AddrPortFrom(a.ip, uint16(o.port))}
}

func (a *portAllocator) isForeignPort(service client.ObjectKey, endpoint link.Destination) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return endpoint.Address.Addr() == a.ip && a.owners[endpoint] != service
}

func (a *portAllocator) backendOf(endpoint link.Destination) gateway.ProxyBackend {
	a.mu.Lock()
	defer a.mu.Unlock()
	for b, o := range a.byService[a.owners[endpoint]] {
		if a.endpoint(b, o) == endpoint {
			return gateway.ProxyBackend{Cell: b.cell, Port: b.port}
		}
	}
	return gateway.ProxyBackend{}
}

func (a *portAllocator) open(b backend) (_ proxyPort, err error) {
	if a.counts[b.tenant] >= maxPortsPerTenant {
		return proxyPort{}, fmt.Errorf("the tenant's Services have %d ports of tunnelled pods, which is the most", maxPortsPerTenant)
	}
	const count = names.LastCellProxyPort - names.FirstCellProxyPort + 1
	for range count {
		a.last = (a.last + 1) % count
		o := proxyPort{port: names.FirstCellProxyPort + a.last}
		if _, taken := a.owners[a.endpoint(b, o)]; taken {
			continue
		}
		if o.socket, err = a.listen(b, a.endpoint(b, o).Address); !errors.Is(err, syscall.EADDRINUSE) {
			return o, err
		}
	}
	return proxyPort{}, errors.New("the cell node has no port left")
}

func (a *portAllocator) listen(b backend, at netip.AddrPort) (io.Closer, error) {
	enter := func(ctx context.Context, from netip.Addr) (*link.Flow, error) { return a.openFlow(ctx, b, from) }
	if b.network == "udp" {
		socket, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(at))
		if err == nil {
			go link.RelayDatagrams(a.ctx, socket, enter)
		}
		return socket, err
	}
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(at))
	if err == nil {
		go link.RelayConnections(a.ctx, listener, func(*net.TCPConn) link.Open { return enter })
	}
	return listener, err
}
