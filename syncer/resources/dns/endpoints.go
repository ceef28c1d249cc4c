package dns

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

var endpointsKey = engine.Key{Controller: "DNSEndpoints"}

// Endpoints shows the tenant the endpoints of its DNS as one EndpointSlice, for whoever checks the health of kube-dns.
var Endpoints = engine.Controller{
	Name:       endpointsKey.Controller,
	Background: true,
	Watches: []engine.Watch{
		resources.EndpointSlices.WatchTenant(engine.EnqueueIfNamed[*discoveryv1.EndpointSlice](service.DNS.Name, endpointsKey)),
		resources.EndpointSlices.WatchSuper(func(s *engine.Session, c engine.Change[*discoveryv1.EndpointSlice]) {
			if c.Last.Labels[discoveryv1.LabelServiceName] == service.DNS.Name {
				s.Enqueue(endpointsKey)
			}
		}),
	},
	Reconcile: reconcileEndpoints,
}

func reconcileEndpoints(ctx context.Context, s *engine.Session, _ engine.Key) error {
	views := resources.EndpointSlices.In(s.Tenant)
	view, shown := views.Get(service.DNS.Namespace, service.DNS.Name)
	want := mergeSlices(resources.SlicesOf(s.Super, s.Namespace(service.DNS.Namespace), service.DNS.Name))
	switch {
	case shown && view.AddressType != want.AddressType:
		return views.Delete(ctx, view)
	case len(want.Endpoints) == 0:
		return nil
	}
	_, err := views.Put(ctx, want, func(existing, want *discoveryv1.EndpointSlice) {
		existing.Endpoints, existing.Ports = want.Endpoints, want.Ports
	})
	return err
}

// mergeSlices leaves out the pods and their nodes, which the tenant may not see. With no endpoints there is no type.
func mergeSlices(sources []*discoveryv1.EndpointSlice) *discoveryv1.EndpointSlice {
	view := &discoveryv1.EndpointSlice{ObjectMeta: translate.ManagedMeta(service.DNS.Namespace, service.DNS.Name)}
	view.Labels[discoveryv1.LabelServiceName], view.Labels[discoveryv1.LabelManagedBy] = service.DNS.Name, keys.SliceManager
	slices.SortFunc(sources, func(a, b *discoveryv1.EndpointSlice) int { return cmp.Compare(a.Name, b.Name) })
	for _, slice := range sources {
		for _, endpoint := range slice.Endpoints {
			view.AddressType, view.Ports = slice.AddressType, slice.Ports
			view.Endpoints = append(view.Endpoints, discoveryv1.Endpoint{Addresses: endpoint.Addresses, Conditions: endpoint.Conditions})
		}
	}
	return view
}
