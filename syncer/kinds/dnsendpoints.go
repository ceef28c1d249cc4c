package kinds

import (
	"cmp"
	"context"
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/service"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

var dnsEndpointsKey = engine.Key{Controller: "DNSEndpoints"}

// The endpoints of the tenant's DNS come up as one slice, for whoever looks at kube-dns to see whether it is well.
var dnsEndpoints = engine.Controller{
	Name:       dnsEndpointsKey.Controller,
	Background: true,
	Watches: []engine.Watch{
		resources.EndpointSlices.WatchTenant(engine.EnqueueIfNamed[*discoveryv1.EndpointSlice](service.DNS.Name, dnsEndpointsKey)),
		resources.EndpointSlices.WatchSuper(func(s *engine.Session, c engine.Change[*discoveryv1.EndpointSlice]) {
			if c.Last.Labels[discoveryv1.LabelServiceName] == service.DNS.Name {
				s.Enqueue(dnsEndpointsKey)
			}
		}),
	},
	Reconcile: reconcileDNSEndpoints,
}

func reconcileDNSEndpoints(ctx context.Context, s *engine.Session, _ engine.Key) error {
	above := resources.EndpointSlices.In(s.Tenant)
	view, shown := above.Get(service.DNS.Namespace, service.DNS.Name)
	want := mergeDNSSlices(resources.SlicesOf(s.Super, s.Namespace(service.DNS.Namespace), service.DNS.Name))
	switch {
	case shown && view.AddressType != want.AddressType:
		return above.Delete(ctx, view)
	case len(want.Endpoints) == 0:
		return nil
	}
	_, err := above.Put(ctx, want, func(existing, want *discoveryv1.EndpointSlice) {
		existing.Endpoints, existing.Ports = want.Endpoints, want.Ports
	})
	return err
}

// mergeDNSSlices leaves out the pods and their nodes, which the tenant may not see. With no endpoints there is no type.
func mergeDNSSlices(below []*discoveryv1.EndpointSlice) *discoveryv1.EndpointSlice {
	view := &discoveryv1.EndpointSlice{ObjectMeta: translate.ManagedMeta(service.DNS.Namespace, service.DNS.Name)}
	view.Labels[discoveryv1.LabelServiceName], view.Labels[discoveryv1.LabelManagedBy] = service.DNS.Name, keys.SliceManager
	slices.SortFunc(below, func(a, b *discoveryv1.EndpointSlice) int { return cmp.Compare(a.Name, b.Name) })
	for _, slice := range below {
		for _, endpoint := range slice.Endpoints {
			view.AddressType, view.Ports = slice.AddressType, slice.Ports
			view.Endpoints = append(view.Endpoints, discoveryv1.Endpoint{Addresses: endpoint.Addresses, Conditions: endpoint.Conditions})
		}
	}
	return view
}
