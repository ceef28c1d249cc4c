package peeraddresses

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/url"
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/targetcluster"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
)

// findAPI records the API server's ready pods.
func findAPI(ctx context.Context, s *engine.Session, live client.Reader, peers targetcluster.PeerAddresses) error {
	service, err := resources.InternalService(ctx, s, live)
	if err != nil {
		return err
	}
	var found discoveryv1.EndpointSliceList
	if err := live.List(ctx, &found, client.InNamespace(service.Namespace), client.MatchingLabels{discoveryv1.LabelServiceName: service.Name}); err != nil {
		return err
	}
	var servers []string
	for _, slice := range found.Items {
		for _, endpoint := range slice.Endpoints {
			if !ptr.Deref(endpoint.Conditions.Ready, true) {
				s.EnqueueAfter(serversKey, startingServerPeriod)
			} else if len(slice.Ports) > 0 {
				servers = append(servers, net.JoinHostPort(endpoint.Addresses[0], fmt.Sprint(ptr.Deref(slice.Ports[0].Port, 443))))
			}
		}
	}
	peers.Set(targetcluster.APIServersKey, servers)
	if len(servers) == 0 {
		s.EnqueueAfter(serversKey, startingServerPeriod)
	}
	return nil
}

// findEndpoint records what the Cluster's endpoint resolves to, if a target needs it.
func findEndpoint(ctx context.Context, s *engine.Session, peers targetcluster.PeerAddresses) error {
	if !slices.ContainsFunc(s.Clusters().Targets(), func(target *engine.Cluster) bool { return !target.Routed && peers.Has(target.Name) }) {
		peers.Set(targetcluster.EndpointKey, nil)
		return nil
	}
	endpoint, err := url.Parse(s.Endpoint)
	if err != nil {
		return err
	}
	addresses, err := net.DefaultResolver.LookupHost(ctx, endpoint.Hostname())
	if err != nil {
		return fmt.Errorf("resolving the Cluster's endpoint: %w", err)
	}
	for i, address := range addresses {
		addresses[i] = net.JoinHostPort(address, cmp.Or(endpoint.Port(), "443"))
	}
	peers.Set(targetcluster.EndpointKey, addresses)
	return nil
}
