package kinds

import (
	"context"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/multicluster/peeraddresses"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

// Hand-written EndpointSlices go down, and so do those that the tenant mirrors from hand-written Endpoints. An address
// that is not allowed is left out, where refusing the whole slice would keep its last copy: the address of a pod that
// has gone may be a neighbour's next.
//
// Of a slice that the tenant makes from a selector, only the pods in other clusters go down: each cluster finds its own.
var endpointSlices = followedBy(onRefusal(engine.ToSuper[*discoveryv1.EndpointSlice]{
	Resource: resources.EndpointSlices,
	Select:   sliceGoesDown,
	Fill: func(s *engine.Session, below, original *discoveryv1.EndpointSlice) error {
		metav1.SetMetaDataLabel(&below.ObjectMeta, discoveryv1.LabelServiceName, original.Labels[discoveryv1.LabelServiceName])
		metav1.SetMetaDataLabel(&below.ObjectMeta, discoveryv1.LabelManagedBy, keys.SliceManager)
		below.AddressType, below.Ports = original.AddressType, original.Ports
		below.Endpoints, _ = translateEndpoints(s, original)
		return nil
	},
	Watches: []engine.Watch{
		peeraddresses.OnChange(func(s *engine.Session) { resources.EndpointSlices.EnqueueAll(s, "") }),
		resources.Services.WatchSuper(func(s *engine.Session, c engine.Change[*corev1.Service]) {
			enqueueSlices(s, resources.SlicesOf(s.Tenant, c.Last.Annotations[keys.Namespace], c.Last.Name))
		}),
		resources.Pods.WatchSuper(func(s *engine.Session, c engine.Change[*corev1.Pod]) {
			if before, now := resources.HeldAddresses(c.Old), resources.HeldAddresses(c.Now); !slices.Equal(before, now) {
				for _, address := range slices.Concat(before, now) {
					enqueueSlices(s, resources.SlicesNaming(s.Tenant, address))
				}
			}
		}),
	},
}.Controller(), pruneEndpoints), reportStrayEndpoints)

func enqueueSlices(s *engine.Session, list []*discoveryv1.EndpointSlice) {
	for _, slice := range list {
		s.Enqueue(resources.EndpointSlices.Key(slice.Namespace, slice.Name))
	}
}

// sliceGoesDown asks for the Service's copy, so that a slice never draws traffic from a Service that is ours, as
// kube-dns is, or the super cluster's.
func sliceGoesDown(s *engine.Session, slice *discoveryv1.EndpointSlice) bool {
	service, ok := resources.Services.In(s.Super).Get(s.Namespace(slice.Namespace), slice.Labels[discoveryv1.LabelServiceName])
	if ok {
		_, _, ok = s.Original(service)
	}
	if ok && resources.FromSelector(slice) {
		distant, _ := translateEndpoints(s, slice)
		return len(distant) > 0
	}
	return ok
}

// translateEndpoints returns the endpoints that may go down, and the addresses that may not. It believes only the
// super cluster's pods, as a tenant can write any status on its own.
func translateEndpoints(s *engine.Session, slice *discoveryv1.EndpointSlice) (endpoints []discoveryv1.Endpoint, stray []string) {
	beyond, selected := peeraddresses.RemotePods(s), resources.FromSelector(slice)
	if selected && len(beyond) == 0 {
		return nil, nil
	}
	for _, endpoint := range slice.Endpoints {
		var allowed []string
		for _, text := range endpoint.Addresses {
			switch address, err := netip.ParseAddr(text); {
			case err == nil && beyond.Has(address):
				// A node of the same name here is another.
				allowed, endpoint.NodeName, endpoint.Hints = append(allowed, text), nil, nil
			case selected:
			case err == nil && (resources.Holds(s, address) || s.Policy.AllowsEndpoint(address)):
				allowed = append(allowed, text)
			default:
				stray = append(stray, text)
			}
		}
		if len(allowed) > 0 {
			endpoint.Addresses, endpoint.TargetRef = allowed, endpointTarget(s, slice.Namespace, endpoint.TargetRef)
			endpoint.DeprecatedTopology = nil
			endpoints = append(endpoints, endpoint)
		}
	}
	return endpoints, stray
}

// endpointTarget returns a reference to the copy of the pod that ref names. No other reference means anything below.
func endpointTarget(s *engine.Session, namespace string, ref *corev1.ObjectReference) *corev1.ObjectReference {
	if ref == nil || ref.Kind != resources.Pods.Kind {
		return nil
	}
	if ref.Namespace != "" {
		namespace = ref.Namespace
	}
	pod, ok := resources.Pods.In(s.Super).Get(s.Namespace(namespace), ref.Name)
	if !ok {
		return nil
	}
	return &corev1.ObjectReference{Kind: ref.Kind, Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}
}

// pruneEndpoints takes the addresses that have gone out of a copy whose update was refused, as by the quota.
func pruneEndpoints(ctx context.Context, s *engine.Session, key engine.Key) error {
	original, present := resources.EndpointSlices.In(s.Tenant).Get(key.Namespace, key.Name)
	below, exists := resources.EndpointSlices.In(s.Super).Get(s.Namespace(key.Namespace), key.Name)
	if !present || !exists || !translate.IsCopy(below, original) {
		return nil
	}
	wanted := sets.New[string]()
	endpoints, _ := translateEndpoints(s, original)
	for _, endpoint := range endpoints {
		wanted.Insert(endpoint.Addresses...)
	}
	pruned := below.DeepCopy()
	pruned.Endpoints = slices.DeleteFunc(pruned.Endpoints, func(e discoveryv1.Endpoint) bool { return !wanted.HasAll(e.Addresses...) })
	if len(pruned.Endpoints) == len(below.Endpoints) {
		return nil
	}
	delete(pruned.Annotations, keys.Hash)
	_, err := resources.EndpointSlices.In(s.Super).Patch(ctx, below, pruned)
	return err
}

func reportStrayEndpoints(ctx context.Context, s *engine.Session, key engine.Key) error {
	slice, ok := resources.EndpointSlices.In(s.Tenant).Get(key.Namespace, key.Name)
	if !ok || s.InTarget() || !sliceGoesDown(s, slice) {
		return nil
	}
	_, stray := translateEndpoints(s, slice)
	if len(stray) == 0 {
		return nil
	}
	refusal := s.Policy.Forbid("endpoints", "addresses other than this cluster's pods and the ranges that it lists; "+
		"no traffic goes to "+strings.Join(stray, ", "))
	return resources.EndpointSlices.Report(ctx, s, slice, refusal)
}
