// Package networkpolicy keeps a tenant's packets inside it, with NetworkPolicies of the super cluster.
//
// Policies only add, so the tenant's own could widen any that we made. Each super namespace therefore denies all, our
// allowance selects only the pods that no policy of the tenant's selects, and the tenant's rules are cut down to the
// boundary on their way.
package networkpolicy

import (
	"context"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go4.org/netipx"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/netpol"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/multicluster/peeraddresses"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/multicluster/placement"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

// No cache holds the super cluster's own Services. A shared one's selector is noticed as soon as its address is.
const (
	sharedPeriod = 15 * time.Second
	apiPeriod    = 10 * time.Minute
)

// BoundaryKey is to be enqueued when the survey of the super cluster has news.
var BoundaryKey = engine.Key{Controller: "Boundary"}

// rosterKey is BoundaryKey without the reads, as the roster changes with every pod.
var rosterKey = engine.Key{Controller: BoundaryKey.Controller, Name: "roster"}

// boundary is the most that an isolated tenant's pods may do.
type boundary struct {
	egress, ingress []netpol.Grant
	// tenant is the tenant's id, and api its API server's cluster IP.
	tenant string
	api    netip.Addr
	// outside are the addresses that count as the internet, podSpace those at which a pod could be, and podRanges those that
	// the nodes state for their pods.
	outside, podSpace, podRanges *netipx.IPSet
	digest                       string
}

// Super is what a fence needs to know of the super cluster. For a branch, Live reads its target.
type Super struct {
	Live   client.Reader
	Survey *netpol.AddressWatcher
	// Probe is the home cluster's. A branch needs none.
	Probe *Probe
}

// fence is one session's.
type fence struct {
	Super
	known atomic.Pointer[boundary]

	surveying sync.Mutex
	apiServer netpol.Grant
	shared    []netpol.Grant

	// subjects has, by a policy's key, a digest of the pods and directions that it last applied to.
	subjects sync.Map
	// stray is the last result of Stray, which holds while strayKnown. Only the reconcile of IsolationKey touches it.
	stray      []netip.Addr
	strayKnown atomic.Bool
	// held is set while no pod may start.
	held atomic.Bool
}

// Controllers returns the kinds that fence one session's tenant, and sync its NetworkPolicies.
func Controllers(super Super) []engine.Controller {
	f := &fence{Super: super}
	return []engine.Controller{f.namespaces(), f.copies(), f.isolation(), {
		Name: BoundaryKey.Controller, Required: []engine.Key{BoundaryKey}, Reconcile: f.survey,
		Reads: []engine.CacheRef{Policies.TenantCache()},
		Watches: []engine.Watch{resources.Services.WatchSuper(func(s *engine.Session, c engine.Change[*corev1.Service]) {
			if !equality.Semantic.DeepEqual(nodePorts(c.Old), nodePorts(c.Now)) {
				s.Enqueue(BoundaryKey)
			}
		}), peeraddresses.OnChange(func(s *engine.Session) { s.Enqueue(rosterKey) })},
	}}
}

// boundary returns nil for a tenant that is not isolated.
func (f *fence) boundary(ctx context.Context, s *engine.Session) (*boundary, error) {
	if f.known.Load() == nil {
		if err := s.Sync(ctx, BoundaryKey); err != nil {
			return nil, err
		}
	}
	return f.known.Load(), nil
}

func (f *fence) survey(ctx context.Context, s *engine.Session, key engine.Key) error {
	if !s.Policy.Isolated() {
		return nil
	}
	f.surveying.Lock()
	defer f.surveying.Unlock()
	cluster, err := f.Survey.Cluster(ctx)
	if err != nil {
		return err
	}
	if key == BoundaryKey || f.known.Load() == nil || s.InTarget() {
		if err := f.findServers(ctx, s, cluster); err != nil {
			return err
		}
	}
	now := newBoundary(s.Settings, cluster, f.apiServer, f.shared, resources.Services.In(s.Super).OfTenant(s.ID), peeraddresses.RemotePods(s).All()...)
	if before := f.known.Swap(now); before != nil && !before.equal(now) {
		f.recheckStray(s)
		for _, namespace := range engine.Namespaces.In(s.Super).OfTenant(s.ID) {
			enqueueNamespace(s, namespace.Annotations[keys.Namespace])
		}
	}
	return nil
}

func (f *fence) findServers(ctx context.Context, s *engine.Session, cluster netpol.Cluster) error {
	sharing := len(s.Policy.Services.Shared) > 0 && (!s.InTarget() || placement.Present(s))
	if s.EnqueueAfter(BoundaryKey, apiPeriod); sharing {
		s.EnqueueAfter(BoundaryKey, sharedPeriod)
	}
	api, err := f.api(ctx, s, cluster)
	var shared []netpol.Grant
	if err == nil && sharing {
		shared, err = cluster.SharedServices(ctx, f.Live, &s.Policy.TenantProfileSpec)
	}
	if err == nil {
		f.apiServer, f.shared = api, shared
	}
	return err
}

// newBoundary takes, as beyond, the addresses of the tenant's pods in other clusters, which no selector can name.
func newBoundary(s translate.Settings, cluster netpol.Cluster, api netpol.Grant, shared []netpol.Grant, own []*corev1.Service, beyond ...string) *boundary {
	profile := &s.Policy.TenantProfileSpec
	b := &boundary{
		tenant: s.ID, outside: cluster.Outside(profile), podSpace: cluster.PodSpace(profile), podRanges: netpol.Parse(cluster.PodRanges[s.TargetName]...),
		egress: append([]netpol.Grant{{Pods: netpol.TenantPods(s.ID), Addresses: netpol.Union(cluster.Dialable(profile), netpol.Parse(beyond...))}, api}, shared...),
		ingress: []netpol.Grant{{
			Pods:      slices.Concat(netpol.TenantPods(s.ID), netpol.PlatformPods()),
			Addresses: netpol.Union(cluster.Outside(profile), netpol.Parse(profile.Network.Ingress...), netpol.Parse(beyond...)),
		}, {
			// It calls webhooks and aggregated APIs, and proxies.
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

// api returns leave to dial the API server.
func (f *fence) api(ctx context.Context, s *engine.Session, cluster netpol.Cluster) (netpol.Grant, error) {
	if s.InTarget() {
		grant := netpol.Grant{}
		grant.Service, _ = netip.ParseAddr(s.APIAddresses[0])
		for _, server := range peeraddresses.APIServers(s) {
			grant.Addresses = netpol.Union(grant.Addresses, netpol.Parse(server.Addr().String()))
			grant.Ports = netpol.SortPorts(append(grant.Ports, netpol.Ports(corev1.ProtocolTCP, int32(server.Port()))...))
		}
		return grant, nil
	}
	service, err := resources.InternalService(ctx, s, f.Live)
	if err != nil {
		return netpol.Grant{}, err
	}
	if len(service.Spec.Selector) == 0 {
		s.EnqueueAfter(BoundaryKey, sharedPeriod)
	}
	return cluster.ServiceBackends(ctx, f.Live, service)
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
