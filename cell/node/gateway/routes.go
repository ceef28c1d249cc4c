package gateway

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/link"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

// routes maps each address and port of one Service to the endpoints that the cell node may dial for it.
type routes map[link.Destination][]netip.AddrPort

// serviceIndex maps each destination that a cell may ask for to its Service.
type serviceIndex map[link.Destination]client.ObjectKey

func routesOf(service *corev1.Service, all []discoveryv1.EndpointSlice) routes {
	r := routes{}
	for _, port := range service.Spec.Ports {
		if port.Protocol == corev1.ProtocolSCTP {
			continue
		}
		network := strings.ToLower(string(port.Protocol))
		ready, draining := endpoints(service, all, port.Name)
		if len(ready) == 0 {
			ready = draining
		}
		for _, text := range service.Spec.ClusterIPs {
			if address, err := netip.ParseAddr(text); err == nil && address.Is4() {
				r[link.Destination{Network: network, Address: netip.AddrPortFrom(address, uint16(port.Port))}] = ready
			}
		}
		if service.Spec.ClusterIP == corev1.ClusterIPNone {
			for _, endpoint := range ready {
				r[link.Destination{Network: network, Address: endpoint}] = []netip.AddrPort{endpoint}
			}
		}
	}
	return r
}

func endpoints(service *corev1.Service, all []discoveryv1.EndpointSlice, portName string) (ready, draining []netip.AddrPort) {
	for _, slice := range all {
		// The cell node can reach every tenant's pods, so it ignores the slices whose addresses a tenant wrote.
		managedBy := slice.Labels[discoveryv1.LabelManagedBy]
		if service.Labels[keys.Tenant] != "" && managedBy != "endpointslice-controller.k8s.io" && managedBy != keys.CellSliceManager {
			continue
		}
		i := slices.IndexFunc(slice.Ports, func(p discoveryv1.EndpointPort) bool { return ptr.Deref(p.Name, "") == portName && p.Port != nil })
		for _, endpoint := range slice.Endpoints {
			address, err := netip.ParseAddr(endpoint.Addresses[0])
			if i < 0 || err != nil || !address.Is4() {
				continue
			}
			at := netip.AddrPortFrom(address, uint16(*slice.Ports[i].Port))
			if ptr.Deref(endpoint.Conditions.Ready, true) {
				ready = append(ready, at)
			} else if ptr.Deref(endpoint.Conditions.Serving, false) {
				draining = append(draining, at)
			}
		}
	}
	return ready, draining
}

func (r serviceIndex) destinations() []link.Destination {
	return slices.SortedFunc(maps.Keys(r), func(a, b link.Destination) int {
		return cmp.Or(a.Address.Compare(b.Address), cmp.Compare(a.Network, b.Network))
	})
}
