package resources

import (
	"net/netip"

	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
)

const (
	byService = "service"
	byAddress = "address"
)

// EndpointSlices are the tenant's and their copies. The super cluster's cache also holds the slices that it makes for the
// Services' copies, because those slices inherit the syncer's labels.
var EndpointSlices = engine.Resource[*discoveryv1.EndpointSlice]{
	GroupVersionResource: discoveryv1.SchemeGroupVersion.WithResource("endpointslices"), Kind: "EndpointSlice",
	Indexes: map[string]func(*discoveryv1.EndpointSlice) []string{
		byService: func(slice *discoveryv1.EndpointSlice) []string {
			return []string{slice.Namespace + "/" + slice.Labels[discoveryv1.LabelServiceName]}
		},
		byAddress: func(slice *discoveryv1.EndpointSlice) (addresses []string) {
			if FromSelector(slice) {
				return nil
			}
			for _, endpoint := range slice.Endpoints {
				for _, text := range endpoint.Addresses {
					if address, err := netip.ParseAddr(text); err == nil {
						addresses = append(addresses, address.String())
					}
				}
			}
			return addresses
		},
	},
}

// FromSelector reports whether a cluster made the slice from a Service's selector. Each side makes its own.
func FromSelector(slice *discoveryv1.EndpointSlice) bool {
	return slice.Labels[discoveryv1.LabelManagedBy] == "endpointslice-controller.k8s.io"
}

// SlicesOf returns a Service's slices.
func SlicesOf(c *engine.Side, namespace, service string) []*discoveryv1.EndpointSlice {
	return EndpointSlices.In(c).ByIndex(byService, namespace+"/"+service)
}

// SlicesNaming returns the slices, other than those from selectors, that name an address.
func SlicesNaming(c *engine.Side, address netip.Addr) []*discoveryv1.EndpointSlice {
	return EndpointSlices.In(c).ByIndex(byAddress, address.String())
}
