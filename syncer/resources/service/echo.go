package service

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
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/node"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

// apiEcho names the Service, and its slice, by which a target's pods reach the tenant's API server.
var apiEcho = mapping.Own("api")

// Echoes is the kind that stands for Kind in a target. An echo has a cluster IP of the target's, and the home cluster's
// as an external IP, which is the one that the tenant knows.
var Echoes = engine.Controller{
	Name:  resources.Services.Kind,
	Reads: []engine.CacheRef{node.Nodes.SuperCache(), resources.ConfigMaps.SuperCache(), resources.Pods.SuperCache()},
	Watches: []engine.Watch{
		resources.Services.WatchTenant(resources.Services.EnqueueSelf),
		resources.Services.WatchSuper(func(s *engine.Session, c engine.Change[*corev1.Service]) {
			if s.Enqueue(resources.Services.Key(c.Last.Annotations[keys.Namespace], c.Last.Name)); c.Last.Name == apiEcho {
				s.Enqueue(API)
			}
		}),
		resources.EndpointSlices.WatchSuper(engine.EnqueueIfNamed[*discoveryv1.EndpointSlice](apiEcho, API)),
		placement.OnGuests(resources.Services),
		placement.OnPresence(func(s *engine.Session) { resources.Services.EnqueueAll(s, "") }),
	},
	Reconcile: func(ctx context.Context, s *engine.Session, key engine.Key) error {
		if key == API {
			return echoAPI(ctx, s)
		}
		return echo(ctx, s, key)
	},
}

func echo(ctx context.Context, s *engine.Session, key engine.Key) error {
	services := resources.Services.In(s.Super)
	existing, exists := services.Get(s.Namespace(key.Namespace), key.Name)
	if exists && key != DNS {
		if _, _, ours := s.Original(existing); !ours {
			return nil
		}
	}
	original, _ := resources.Services.In(s.Tenant).Get(key.Namespace, key.Name)
	want := echoOf(s, key, original)
	if exists && (want == nil || Headless(&want.Spec) != Headless(&existing.Spec)) {
		return DeleteCopy(ctx, s, existing)
	} else if want == nil {
		return nil
	}
	if _, err := s.SuperNamespace(ctx, key.Namespace); err != nil {
		return err
	}
	if _, err := services.Put(ctx, want, fillEcho); err != nil || key == DNS {
		return reportEcho(ctx, s, original, err)
	}
	if s.Unrouted && placement.Backs(s, original) {
		resources.Services.Warn(ctx, s, original, targetcluster.UnroutedReason, fmt.Sprintf("The target %q is on a network of its own: "+
			"pods there reach only this Service's endpoints there, and no other pod, node port or load balancer reaches those", s.TargetName))
	}
	return nil
}

func reportEcho(ctx context.Context, s *engine.Session, original *corev1.Service, err error) error {
	if original == nil || err == nil {
		return err
	}
	return resources.Services.Report(ctx, s, original, fmt.Errorf("in the target %q: %w", s.TargetName, err))
}

// echoOf goes by the copy at home, which has passed the profile and holds the address. A pod may dial any Service, so
// all that could lead anywhere from the target have an echo. It returns nil for the others.
func echoOf(s *engine.Session, key engine.Key, original *corev1.Service) *corev1.Service {
	home, ok := resources.Services.In(s.Sessions().Home().Super).Get(s.Namespace(key.Namespace), key.Name)
	if !ok || !placement.Present(s) {
		return nil
	}
	if key == DNS {
		return &corev1.Service{ObjectMeta: s.OwnMeta(key.Namespace, key.Name), Spec: echoSpec(&home.Spec)}
	}
	if original == nil || !translate.IsCopy(home, original) || s.Unrouted && len(home.Spec.Selector) > 0 && !placement.Backs(s, original) {
		return nil
	}
	meta := s.CopyMeta(original)
	// A server refuses it on any Service but a load balancer.
	delete(meta.Annotations, corev1.AnnotationLoadBalancerSourceRangesKey)
	return &corev1.Service{ObjectMeta: meta, Spec: echoSpec(&home.Spec)}
}

func echoSpec(home *corev1.ServiceSpec) corev1.ServiceSpec {
	spec := corev1.ServiceSpec{
		Selector: home.Selector, Ports: slices.Clone(home.Ports), PublishNotReadyAddresses: home.PublishNotReadyAddresses,
		SessionAffinity: home.SessionAffinity, SessionAffinityConfig: home.SessionAffinityConfig,
		IPFamilyPolicy: new(corev1.IPFamilyPolicyPreferDualStack),
	}
	for i := range spec.Ports {
		spec.Ports[i].NodePort = 0
	}
	if Headless(home) {
		spec.ClusterIP = corev1.ClusterIPNone
		return spec
	}
	// Under the other policy a node puts its own address in place of the caller's, which policies go by. A pod's calls
	// still reach every endpoint.
	spec.ExternalIPs, spec.ExternalTrafficPolicy = home.ClusterIPs, corev1.ServiceExternalTrafficPolicyLocal
	return spec
}

func fillEcho(existing, want *corev1.Service) {
	spec := want.Spec
	TakeAddresses(&spec, &existing.Spec)
	existing.Spec = spec
}

func echoAPI(ctx context.Context, s *engine.Session) error {
	if !placement.Present(s) {
		return nil
	}
	meta := func() metav1.ObjectMeta { return s.OwnMeta(metav1.NamespaceSystem, apiEcho) }
	home := SpecAt(s.APIAddresses[0], corev1.ServicePort{Name: "https", Protocol: corev1.ProtocolTCP, Port: 443})
	if _, err := resources.Services.In(s.Super).Put(ctx, &corev1.Service{ObjectMeta: meta(), Spec: echoSpec(home)}, fillEcho); err != nil {
		return err
	}
	slice := &discoveryv1.EndpointSlice{ObjectMeta: meta(), AddressType: discoveryv1.AddressTypeIPv4}
	slice.Labels[discoveryv1.LabelServiceName], slice.Labels[discoveryv1.LabelManagedBy] = apiEcho, keys.SliceManager
	six := strings.Contains(s.APIAddresses[0], ":")
	if six {
		slice.AddressType = discoveryv1.AddressTypeIPv6
	}
	for _, server := range peeraddresses.APIServers(s) {
		if server.Addr().Is6() == six {
			slice.Ports = []discoveryv1.EndpointPort{{Name: new("https"), Port: new(int32(server.Port()))}}
			slice.Endpoints = append(slice.Endpoints, discoveryv1.Endpoint{Addresses: []string{server.Addr().String()}})
		}
	}
	_, err := resources.EndpointSlices.In(s.Super).Put(ctx, slice, func(existing, want *discoveryv1.EndpointSlice) {
		existing.Ports, existing.Endpoints = want.Ports, want.Endpoints
	})
	return err
}
