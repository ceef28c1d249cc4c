// Package peeraddresses keeps a tenant's [targetcluster.PeerAddresses] in a ConfigMap of the home cluster. From them, the
// tenant's policies and Services in each cluster learn of its pods in the other clusters.
package peeraddresses

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/targetcluster"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/cache"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
)

const (
	// serverPeriod is how soon a moved API server is noticed if it does not announce itself, and startingServerPeriod how soon
	// one that is starting is noticed to be ready. No cache holds the super cluster's own Services.
	serverPeriod         = 30 * time.Second
	startingServerPeriod = 2 * time.Second
)

var (
	// podsKey updates the pods' addresses from the caches. serversKey also looks up the API servers, with uncached reads.
	podsKey    = engine.Key{Controller: "PeerAddresses"}
	serversKey = engine.Key{Controller: podsKey.Controller, Name: "servers"}
)

// Of returns the tenant's peer addresses, or nil if it has none.
func Of(s *engine.Session) targetcluster.PeerAddresses {
	if len(s.Clusters().Targets()) == 0 {
		return nil
	}
	if stored, ok := stored(s); ok {
		return stored.Data
	}
	return nil
}

func stored(s *engine.Session) (*corev1.ConfigMap, bool) {
	key := targetcluster.PeerAddressesKey(s.Settings.Tenant)
	return resources.ConfigMaps.In(s.Sessions().Home().Super).Get(key.Namespace, key.Name)
}

// RemotePods returns the addresses of the tenant's pods in the other clusters that are routed with the session's.
func RemotePods(s *engine.Session) targetcluster.Addresses {
	if s.Unrouted {
		return nil
	}
	return Of(s).PodsOutside(s.TargetName)
}

// APIServers returns where the pods in the session's target reach the tenant's API server.
func APIServers(s *engine.Session) []netip.AddrPort {
	if !s.Unrouted {
		return Of(s).Servers(targetcluster.APIServersKey)
	}
	return Of(s).Servers(targetcluster.EndpointKey)
}

// OnChange calls changed for the session in each cluster when the peer addresses change. Only the home cluster's
// session needs the watch.
func OnChange(changed func(*engine.Session)) engine.Watch {
	return resources.ConfigMaps.WatchSuper(func(s *engine.Session, c engine.Change[*corev1.ConfigMap]) {
		if c.Last.Name == targetcluster.PeerAddressesName && !s.InTarget() {
			for _, session := range s.Sessions().Synced() {
				changed(session)
			}
		}
	})
}

// Refresh enqueues an update of the peer addresses.
func Refresh(s *engine.Session) { s.Sessions().Home().Enqueue(podsKey) }

// Source is the controller that runs in a target, and asks for an update when the tenant's pods there change.
var Source = engine.Controller{Name: podsKey.Controller, Watches: []engine.Watch{
	resources.Pods.WatchSuper(podChanged),
	engine.Namespaces.WatchSuper(func(s *engine.Session, _ engine.Change[*corev1.Namespace]) { Refresh(s) }),
}, Required: []engine.Key{podsKey}, Reconcile: func(_ context.Context, s *engine.Session, _ engine.Key) error {
	Refresh(s)
	return nil
}}

func podChanged(s *engine.Session, c engine.Change[*corev1.Pod]) {
	if len(s.Clusters().Targets()) > 0 && !slices.Equal(resources.HeldAddresses(c.Old), resources.HeldAddresses(c.Now)) {
		Refresh(s)
	}
}

// Controller returns the controller that keeps the peer addresses in the home cluster, where live reads past the caches.
func Controller(live client.Reader) engine.Controller {
	return engine.Controller{
		Name: podsKey.Controller,
		Watches: []engine.Watch{
			resources.Pods.WatchSuper(podChanged),
			resources.ConfigMaps.WatchSuper(func(s *engine.Session, c engine.Change[*corev1.ConfigMap]) {
				if c.Last.Name == targetcluster.PeerAddressesName && (c.Added || c.Gone) {
					s.Enqueue(serversKey)
				}
			}),
			// An API server enters itself here when it starts, and takes itself out when it stops.
			resources.EndpointSlices.WatchTenant(func(s *engine.Session, c engine.Change[*discoveryv1.EndpointSlice]) {
				if c.Last.Namespace == metav1.NamespaceDefault && c.Last.Name == "kubernetes" && Of(s) != nil {
					s.Enqueue(serversKey)
					s.EnqueueAfter(serversKey, startingServerPeriod)
				}
			}),
		},
		HasObjectsIn: func(s *engine.Session, target string) bool { return Of(s).Has(target) },
		Reconcile: func(ctx context.Context, s *engine.Session, key engine.Key) error {
			return reconcile(ctx, s, key, live)
		},
	}
}

func reconcile(ctx context.Context, s *engine.Session, key engine.Key, live client.Reader) error {
	configMaps := resources.ConfigMaps.In(s.Super)
	last, exists := stored(s)
	now := pods(s, Of(s))
	if len(now) == 0 {
		if exists {
			return configMaps.Delete(ctx, last)
		}
		return nil
	}
	var failure error
	if exists {
		now[targetcluster.APIServersKey], now[targetcluster.EndpointKey] = last.Data[targetcluster.APIServersKey], last.Data[targetcluster.EndpointKey]
	}
	if key == serversKey || !exists || !sameKeys(now, last.Data) {
		s.EnqueueAfter(serversKey, serverPeriod)
		failure = errors.Join(findAPI(ctx, s, live, now), findEndpoint(ctx, s, now))
	}
	want := &corev1.ConfigMap{ObjectMeta: s.OwnMeta(metav1.NamespaceSystem, targetcluster.PeerAddressesName), Data: now}
	// The manager caches what has this label, and lets the API server dial these pods.
	want.Labels[keys.ControlPlane] = targetcluster.PeerAddressesName
	_, err := configMaps.Put(ctx, want, func(existing, want *corev1.ConfigMap) { existing.Data = want.Data })
	return errors.Join(err, failure)
}

func sameKeys(a, b targetcluster.PeerAddresses) bool { return sets.KeySet(a).Equal(sets.KeySet(b)) }

// pods keeps the entry of a target that does not answer, and its addresses until the target is lost.
func pods(s *engine.Session, last targetcluster.PeerAddresses) targetcluster.PeerAddresses {
	now, routed := targetcluster.PeerAddresses{}, false
	for _, target := range s.Clusters().Targets() {
		var addresses []string
		switch at := s.Sessions().In(target.Name); {
		case at == nil && !last.Has(target.Name), at != nil && engine.Namespaces.In(at.Super).Count(cache.TenantIndex, s.ID) == 0:
			continue
		case !target.Routed, s.Sessions().Lost(target.Name):
		case at == nil:
			addresses = last.Pods(target.Name)
		default:
			addresses = resources.Addresses(at)
		}
		now.SetPods(target.Name, addresses)
		routed = routed || target.Routed
	}
	if routed {
		now.SetPods("", resources.Addresses(s))
	}
	return now
}
