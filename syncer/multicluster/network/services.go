package network

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/targetcluster"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/multicluster/peeraddresses"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/multicluster/placement"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/service"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

// HomeServices syncs Services in the home cluster, and tells the other sessions of each change to a copy.
var HomeServices = service.Controller.WithWatches(
	resources.Services.WatchSuper(func(s *engine.Session, c engine.Change[*corev1.Service]) {
		s.Sessions().Enqueue(resources.Services.Key(c.Last.Annotations[keys.Namespace], c.Last.Name))
	}),
	peeraddresses.OnChange(func(s *engine.Session) { s.Enqueue(service.API) }),
)

// apiMirror names the Service, and its slice, by which a target's pods reach the tenant's API server.
var apiMirror = mapping.Own("api")

// MirrorServices syncs Services in a target. A mirror Service has a cluster IP of the target's. Its external IP is the home
// cluster's cluster IP, which is the address that the tenant knows.
var MirrorServices = engine.Controller{
	Name:  resources.Services.Kind,
	Reads: []engine.CacheRef{resources.Pods.SuperCache()},
	Watches: []engine.Watch{
		resources.Services.WatchTenant(resources.Services.EnqueueSelf),
		resources.Services.WatchSuper(func(s *engine.Session, c engine.Change[*corev1.Service]) {
			s.Enqueue(resources.Services.Key(c.Last.Annotations[keys.Namespace], c.Last.Name))
			if c.Last.Name == apiMirror {
				s.Enqueue(service.API)
			}
		}),
		resources.EndpointSlices.WatchSuper(engine.EnqueueIfNamed[*discoveryv1.EndpointSlice](apiMirror, service.API)),
		placement.OnRemotePods(resources.Services),
		placement.OnPresence(func(s *engine.Session) { resources.Services.EnqueueAll(s, "") }),
	},
	Reconcile: func(ctx context.Context, s *engine.Session, key engine.Key) error {
		if key == service.API {
			return reconcileAPIMirror(ctx, s)
		}
		return reconcileMirror(ctx, s, key)
	},
}

func reconcileMirror(ctx context.Context, s *engine.Session, key engine.Key) error {
	services := resources.Services.In(s.Super)
	existing, exists := services.Get(s.Namespace(key.Namespace), key.Name)
	if exists && key != service.DNS {
		if _, _, ours := s.Original(existing); !ours {
			return nil
		}
	}
	original, _ := resources.Services.In(s.Tenant).Get(key.Namespace, key.Name)
	want := mirrorOf(s, key, original)
	if exists && (want == nil || service.Headless(&want.Spec) != service.Headless(&existing.Spec)) {
		return service.DeleteCopy(ctx, s, existing)
	}
	if want == nil {
		return nil
	}
	if _, err := s.SuperNamespace(ctx, key.Namespace); err != nil {
		return err
	}
	if _, err := services.Put(ctx, want, fillMirror); err != nil || key == service.DNS {
		return reportMirror(ctx, s, original, err)
	}
	if s.Unrouted && placement.SelectsRemotePod(s, original) {
		resources.Services.Warn(ctx, s, original, targetcluster.UnroutedReason, fmt.Sprintf("The target %q is on a network of its own: "+
			"pods there reach only this Service's endpoints there, and no other pod, node port or load balancer reaches those", s.TargetName))
	}
	return nil
}

func reportMirror(ctx context.Context, s *engine.Session, original *corev1.Service, err error) error {
	if original == nil || err == nil {
		return err
	}
	return resources.Services.Report(ctx, s, original, fmt.Errorf("in the target %q: %w", s.TargetName, err))
}

// mirrorOf builds on the copy in the home cluster, which the profile has accepted and which holds the address. A pod may
// dial any Service, so each one that has reachable endpoints gets a mirror Service. For the others mirrorOf returns nil.
func mirrorOf(s *engine.Session, key engine.Key, original *corev1.Service) *corev1.Service {
	home, ok := resources.Services.In(s.Sessions().Home().Super).Get(s.Namespace(key.Namespace), key.Name)
	if !ok || !placement.Present(s) {
		return nil
	}
	if key == service.DNS {
		return &corev1.Service{ObjectMeta: s.OwnMeta(key.Namespace, key.Name), Spec: mirrorSpec(&home.Spec)}
	}
	if original == nil || !translate.IsCopy(home, original) || s.Unrouted && len(home.Spec.Selector) > 0 && !placement.SelectsRemotePod(s, original) {
		return nil
	}
	meta := s.CopyMeta(original)
	// An API server refuses this annotation on any Service but a load balancer.
	delete(meta.Annotations, corev1.AnnotationLoadBalancerSourceRangesKey)
	return &corev1.Service{ObjectMeta: meta, Spec: mirrorSpec(&home.Spec)}
}

func mirrorSpec(home *corev1.ServiceSpec) corev1.ServiceSpec {
	spec := corev1.ServiceSpec{
		Selector: home.Selector, Ports: slices.Clone(home.Ports), PublishNotReadyAddresses: home.PublishNotReadyAddresses,
		SessionAffinity: home.SessionAffinity, SessionAffinityConfig: home.SessionAffinityConfig,
		IPFamilyPolicy: new(corev1.IPFamilyPolicyPreferDualStack),
	}
	for i := range spec.Ports {
		spec.Ports[i].NodePort = 0
	}
	if service.Headless(home) {
		spec.ClusterIP = corev1.ClusterIPNone
		return spec
	}
	// Under the policy Cluster, a node replaces the caller's address, on which NetworkPolicies depend. Under Local, a
	// pod's calls still reach every endpoint.
	spec.ExternalIPs, spec.ExternalTrafficPolicy = home.ClusterIPs, corev1.ServiceExternalTrafficPolicyLocal
	return spec
}

func fillMirror(existing, want *corev1.Service) {
	spec := want.Spec
	service.TakeAddresses(&spec, &existing.Spec)
	existing.Spec = spec
}

func reconcileAPIMirror(ctx context.Context, s *engine.Session) error {
	if !placement.Present(s) {
		return nil
	}
	meta := func() metav1.ObjectMeta { return s.OwnMeta(metav1.NamespaceSystem, apiMirror) }
	home := service.SpecAt(s.APIAddresses[0], corev1.ServicePort{Name: "https", Protocol: corev1.ProtocolTCP, Port: 443})
	if _, err := resources.Services.In(s.Super).Put(ctx, &corev1.Service{ObjectMeta: meta(), Spec: mirrorSpec(home)}, fillMirror); err != nil {
		return err
	}
	slice := &discoveryv1.EndpointSlice{ObjectMeta: meta(), AddressType: discoveryv1.AddressTypeIPv4}
	slice.Labels[discoveryv1.LabelServiceName], slice.Labels[discoveryv1.LabelManagedBy] = apiMirror, keys.SliceManager
	ipv6 := strings.Contains(s.APIAddresses[0], ":")
	if ipv6 {
		slice.AddressType = discoveryv1.AddressTypeIPv6
	}
	for _, server := range peeraddresses.APIServers(s) {
		if server.Addr().Is6() == ipv6 {
			slice.Ports = []discoveryv1.EndpointPort{{Name: new("https"), Port: new(int32(server.Port()))}}
			slice.Endpoints = append(slice.Endpoints, discoveryv1.Endpoint{Addresses: []string{server.Addr().String()}})
		}
	}
	_, err := resources.EndpointSlices.In(s.Super).Put(ctx, slice, func(existing, want *discoveryv1.EndpointSlice) {
		existing.Ports, existing.Endpoints = want.Ports, want.Endpoints
	})
	return err
}
