package network

import (
	"context"
	"net/netip"
	"slices"

	"go4.org/netipx"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/netpol"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/multicluster/netprobe"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/multicluster/peeraddresses"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/multicluster/placement"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/networkpolicy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/node"
)

// HomePolicies returns the NetworkPolicy controllers of one session in the home cluster, which live reads past the caches.
// Their watches also serve the tenant's sessions in targets.
func HomePolicies(live client.Reader, addresses *netpol.AddressWatcher, probe *networkpolicy.Probe) []engine.Controller {
	return networkpolicy.Controllers(networkpolicy.Config{
		Live: live, Addresses: addresses, Cluster: homeCluster{networkpolicy.Local{Live: live, Probe: probe}}, Remote: remotePods{},
		Watches: slices.Concat(remotePodWatches(), networkpolicy.OnPublishedChange(enqueueInAllClusters), []engine.Watch{
			peeraddresses.OnChange(peerAddressesChanged),
			resources.Services.WatchSuper(func(s *engine.Session, c engine.Change[*corev1.Service]) {
				if len(peeraddresses.RemotePods(s)) > 0 {
					enqueueInAllClusters(s, c.Last.Annotations[keys.Namespace])
				}
			}),
			resources.Ingresses.WatchSuper(func(s *engine.Session, c engine.Change[*networkingv1.Ingress]) {
				if peeraddresses.Of(s) != nil {
					enqueueInAllClusters(s, c.Last.Annotations[keys.Namespace])
				}
			}),
		}),
		Reads: []engine.CacheRef{node.Nodes.SuperCache()},
	})
}

// TargetPolicies returns the NetworkPolicy controllers of one session in a target, which live reads past the caches.
func TargetPolicies(live client.Reader, addresses *netpol.AddressWatcher) []engine.Controller {
	return networkpolicy.Controllers(networkpolicy.Config{
		Live: live, Addresses: addresses, Cluster: targetCluster{}, Remote: remotePods{},
		Watches: append(remotePodWatches(),
			placement.OnRemotePods(networkpolicy.Policies),
			networkpolicy.Policies.WatchSuper(engine.EnqueueIfNamed[*networkingv1.NetworkPolicy](networkpolicy.ProbePolicy, networkpolicy.IsolationKey)),
		),
	})
}

func peerAddressesChanged(s *engine.Session) {
	networkpolicy.Policies.EnqueueAll(s, "")
	if s.InTarget() {
		// A target also learns the API server's addresses from the peer addresses.
		s.Enqueue(networkpolicy.BoundaryKey)
	} else {
		s.Enqueue(networkpolicy.RemotePodsKey)
	}
}

func enqueueInAllClusters(s *engine.Session, namespace string) {
	for _, session := range s.Sessions().Synced() {
		networkpolicy.EnqueueNamespace(session, namespace)
	}
}

// openingsWithIngresses goes by the home cluster's Services, which have the node ports and load balancers. It includes the
// backends of Ingresses, because another cluster's ingress controller cannot be told from any other caller.
func openingsWithIngresses(s *engine.Session, namespace string) []networkpolicy.Opening {
	home := s.Sessions().Home()
	var backends []string
	for _, ingress := range resources.Ingresses.In(home.Super).List(s.Namespace(namespace)) {
		backends = append(backends, resources.Backends(ingress)...)
	}
	return networkpolicy.Openings(home, namespace, backends...)
}

// homeCluster implements networkpolicy.Cluster for the home cluster.
type homeCluster struct{ networkpolicy.Local }

func (h homeCluster) Openings(s *engine.Session, namespace string) []networkpolicy.Opening {
	if len(peeraddresses.RemotePods(s)) > 0 {
		return openingsWithIngresses(s, namespace)
	}
	return h.Local.Openings(s, namespace)
}

// targetCluster implements networkpolicy.Cluster for a target.
type targetCluster struct{}

func (targetCluster) APIServer(_ context.Context, s *engine.Session, _ netpol.Cluster) (netpol.Grant, error) {
	grant := netpol.Grant{}
	grant.Service, _ = netip.ParseAddr(s.APIAddresses[0]) // The registry has checked the address.
	for _, server := range peeraddresses.APIServers(s) {
		grant.Addresses = netpol.Union(grant.Addresses, netpol.Parse(server.Addr().String()))
		grant.Ports = netpol.SortPorts(append(grant.Ports, netpol.Ports(corev1.ProtocolTCP, int32(server.Port()))...))
	}
	return grant, nil
}

func (targetCluster) Waker(*engine.Session) netpol.Grant { return netpol.Grant{} }

func (targetCluster) HasTenant(s *engine.Session) bool { return placement.Present(s) }

func (targetCluster) CheckEnforcement(s *engine.Session, outside *netipx.IPSet, exposed []netip.Addr) error {
	return netprobe.Check(s, outside, exposed)
}

func (targetCluster) Needs(s *engine.Session, policy *networkingv1.NetworkPolicy) bool {
	return placement.Selects(s, policy.Namespace, &policy.Spec.PodSelector)
}

// Exemptions keeps a rule of the tenant's from opening what the probe expects to be closed.
func (targetCluster) Exemptions(namespace string) []metav1.LabelSelectorRequirement {
	if namespace != metav1.NamespaceSystem {
		return nil
	}
	return netpol.WithoutLabels(keys.NetworkProbe).MatchExpressions
}

func (targetCluster) Openings(s *engine.Session, namespace string) []networkpolicy.Opening {
	if s.Unrouted {
		return nil
	}
	return openingsWithIngresses(s, namespace)
}
