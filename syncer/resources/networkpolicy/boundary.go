package networkpolicy

import (
	"context"
	"net/netip"
	"slices"
	"time"

	"go4.org/netipx"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/netpol"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

// No cache holds the super cluster's own Services. They are read again after these periods.
const (
	sharedPeriod = 15 * time.Second
	apiPeriod    = 10 * time.Minute
)

// BoundaryKey is to be enqueued when the super cluster's addresses have changed.
var BoundaryKey = engine.Key{Controller: "Boundary"}

// RemotePodsKey is BoundaryKey without the uncached reads, because the addresses of remote pods change with every pod.
var RemotePodsKey = engine.Key{Controller: BoundaryKey.Controller, Name: "remote-pods"}

// boundary is the most that an isolated tenant's pods may do.
type boundary struct {
	egress, ingress []netpol.Grant
	// apiServer and waker are those of the egress grants that stand for the API server's cluster IP.
	apiServer, waker netpol.Grant
	// tenant is the tenant's id, and api its API server's cluster IP.
	tenant string
	api    netip.Addr
	// outside are the addresses that count as the internet, podSpace those at which a pod could be, and podRanges those that
	// the nodes state for their pods.
	outside, podSpace, podRanges *netipx.IPSet
	digest                       string
}

func (iso *isolator) boundaryController() engine.Controller {
	return engine.Controller{
		Name: BoundaryKey.Controller, Required: []engine.Key{BoundaryKey}, Reconcile: iso.updateBoundary,
		Reads: []engine.CacheRef{Policies.TenantCache()},
		Watches: []engine.Watch{resources.Services.WatchSuper(func(s *engine.Session, c engine.Change[*corev1.Service]) {
			if !equality.Semantic.DeepEqual(nodePorts(c.Old), nodePorts(c.Now)) {
				s.Enqueue(BoundaryKey)
			}
		})},
	}
}

// boundary returns nil for a tenant that is not isolated.
func (iso *isolator) boundary(ctx context.Context, s *engine.Session) (*boundary, error) {
	if iso.current.Load() == nil {
		if err := s.Sync(ctx, BoundaryKey); err != nil {
			return nil, err
		}
	}
	return iso.current.Load(), nil
}

func (iso *isolator) updateBoundary(ctx context.Context, s *engine.Session, key engine.Key) error {
	if !s.Policy.Isolated() {
		return nil
	}
	iso.updating.Lock()
	defer iso.updating.Unlock()
	cluster, err := iso.Addresses.Cluster(ctx)
	if err != nil {
		return err
	}
	if key == BoundaryKey || iso.current.Load() == nil {
		if err := iso.findServers(ctx, s, cluster); err != nil {
			return err
		}
	}
	now := newBoundary(s.Settings, cluster, iso.apiServer, iso.Cluster.Waker(s), iso.shared, resources.Services.In(s.Super).OfTenant(s.ID), iso.Remote.Addresses(s)...)
	if before := iso.current.Swap(now); before != nil && !before.equal(now) {
		iso.recheckExposed(s)
		for _, namespace := range engine.Namespaces.In(s.Super).OfTenant(s.ID) {
			EnqueueNamespace(s, namespace.Annotations[keys.Namespace])
		}
	}
	return nil
}

func (iso *isolator) findServers(ctx context.Context, s *engine.Session, cluster netpol.Cluster) error {
	sharing := len(s.Policy.Services.Shared) > 0 && iso.Cluster.HasTenant(s)
	s.EnqueueAfter(BoundaryKey, apiPeriod)
	if sharing {
		s.EnqueueAfter(BoundaryKey, sharedPeriod)
	}
	api, err := iso.Cluster.APIServer(ctx, s, cluster)
	var shared []netpol.Grant
	if err == nil && sharing {
		shared, err = cluster.SharedServices(ctx, iso.Live, &s.Policy.TenantProfileSpec)
	}
	if err == nil {
		iso.apiServer, iso.shared = api, shared
	}
	return err
}

// newBoundary takes, as remote, the addresses of the tenant's pods in other clusters, which no selector can name.
func newBoundary(s translate.Settings, cluster netpol.Cluster, api, waker netpol.Grant, shared []netpol.Grant, own []*corev1.Service, remote ...string) *boundary {
	profile := &s.Policy.TenantProfileSpec
	b := &boundary{
		tenant: s.ID, outside: cluster.Outside(profile), podSpace: cluster.PodSpace(profile), podRanges: netpol.Parse(cluster.PodRanges[s.TargetName]...),
		egress:    append([]netpol.Grant{{Pods: netpol.TenantPods(s.ID), Addresses: netpol.Union(cluster.Dialable(profile), netpol.Parse(remote...))}, api, waker}, shared...),
		apiServer: api, waker: waker,
		ingress: []netpol.Grant{{
			Pods:      slices.Concat(netpol.TenantPods(s.ID), netpol.PlatformPods()),
			Addresses: netpol.Union(cluster.Outside(profile), netpol.Parse(profile.Network.Ingress...), netpol.Parse(remote...)),
		}, {
			// The API server calls webhooks and aggregated APIs, and proxies.
			Pods: api.Pods, Addresses: api.Addresses, Service: api.Service,
		}},
	}
	b.api, _ = netip.ParseAddr(s.APIAddresses[0]) // The registry has checked it.
	// Another node's port is dialled as it is, and only that node knows that it leads back to the tenant.
	if ports := nodePorts(own...); len(ports) > 0 {
		b.egress = append(b.egress, netpol.Grant{Addresses: cluster.Nodes, Ports: ports})
	}
	b.egress = append(b.egress, netpol.CellProxyPorts(profile)...)
	b.digest = translate.Hash(networkingv1.NetworkPolicySpec{Egress: netpol.Egress(b.egress...), Ingress: netpol.Ingress(b.ingress...)})
	return b
}

func (b *boundary) equal(other *boundary) bool {
	return b.digest == other.digest && b.outside.Equal(other.outside) && b.podRanges.Equal(other.podRanges)
}

// nodePorts leaves out reservations, which may never become Services.
func nodePorts(services ...*corev1.Service) (ports []networkingv1.NetworkPolicyPort) {
	for _, service := range services {
		if service == nil || service.Annotations[keys.UID] == "" {
			continue
		}
		for _, port := range service.Spec.Ports {
			if port.NodePort != 0 {
				ports = append(ports, netpol.Ports(port.Protocol, port.NodePort)...)
			}
		}
	}
	return netpol.SortPorts(ports)
}
