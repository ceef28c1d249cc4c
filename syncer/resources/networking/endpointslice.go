package networking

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
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/targetcluster"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

// EndpointSlices syncs hand-written slices, and those that the tenant mirrors from hand-written Endpoints. It leaves out
// an address that is not allowed. Refusing the whole slice would keep its last copy, and the address of a pod that has
// gone may next be a neighbour's.
//
// Of a slice that the tenant makes from a selector, only remote pods are copied, because a cluster finds its own pods.
type EndpointSlices struct {
	// RemotePods returns the addresses of the tenant's pods that the session's cluster can reach and does not run.
	RemotePods func(*engine.Session) targetcluster.Addresses
}

// Controller returns the controller that copies the slices.
func (e EndpointSlices) Controller() engine.Controller {
	return engine.ToSuper[*discoveryv1.EndpointSlice]{
		Resource: resources.EndpointSlices, Select: e.selects, Fill: e.fill,
		Watches: []engine.Watch{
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
	}.Controller().OnRefusal(e.prune)
}

func (e EndpointSlices) fill(s *engine.Session, copied, original *discoveryv1.EndpointSlice) error {
	metav1.SetMetaDataLabel(&copied.ObjectMeta, discoveryv1.LabelServiceName, original.Labels[discoveryv1.LabelServiceName])
	metav1.SetMetaDataLabel(&copied.ObjectMeta, discoveryv1.LabelManagedBy, keys.SliceManager)
	copied.AddressType, copied.Ports = original.AddressType, original.Ports
	copied.Endpoints, _ = e.translate(s, original)
	return nil
}

func enqueueSlices(s *engine.Session, list []*discoveryv1.EndpointSlice) {
	for _, slice := range list {
		s.Enqueue(resources.EndpointSlices.Key(slice.Namespace, slice.Name))
	}
}

// selects requires the Service to have a copy, so that a slice never draws traffic from a Service of the super cluster's
// or of the syncer's, such as kube-dns.
func (e EndpointSlices) selects(s *engine.Session, slice *discoveryv1.EndpointSlice) bool {
	service, ok := resources.Services.In(s.Super).Get(s.Namespace(slice.Namespace), slice.Labels[discoveryv1.LabelServiceName])
	if ok {
		_, _, ok = s.Original(service)
	}
	if ok && resources.FromSelector(slice) {
		remote, _ := e.translate(s, slice)
		return len(remote) > 0
	}
	return ok
}

// translate returns the endpoints that may be copied, and the addresses that may not. It trusts only the
// super cluster's pods, as a tenant can write any status on its own.
func (e EndpointSlices) translate(s *engine.Session, slice *discoveryv1.EndpointSlice) (endpoints []discoveryv1.Endpoint, refused []string) {
	remote, selected := e.RemotePods(s), resources.FromSelector(slice)
	if selected && len(remote) == 0 {
		return nil, nil
	}
	for _, endpoint := range slice.Endpoints {
		var allowed []string
		for _, text := range endpoint.Addresses {
			switch address, err := netip.ParseAddr(text); {
			case err == nil && remote.Has(address):
				// A node of that name in this cluster would be a different machine.
				allowed, endpoint.NodeName, endpoint.Hints = append(allowed, text), nil, nil
			case selected:
			case err == nil && (resources.Holds(s, address) || s.Policy.AllowsEndpoint(address)):
				allowed = append(allowed, text)
			default:
				refused = append(refused, text)
			}
		}
		if len(allowed) > 0 {
			endpoint.Addresses, endpoint.TargetRef = allowed, endpointTarget(s, slice.Namespace, endpoint.TargetRef)
			endpoint.DeprecatedTopology = nil
			endpoints = append(endpoints, endpoint)
		}
	}
	return endpoints, refused
}

// endpointTarget returns a reference to the copy of the pod that ref names. No other reference is valid in the super cluster.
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

// prune takes the addresses that have gone out of a copy whose update was refused, as by the quota.
func (e EndpointSlices) prune(ctx context.Context, s *engine.Session, key engine.Key) error {
	original, present := resources.EndpointSlices.In(s.Tenant).Get(key.Namespace, key.Name)
	copied, exists := resources.EndpointSlices.In(s.Super).Get(s.Namespace(key.Namespace), key.Name)
	if !present || !exists || !translate.IsCopy(copied, original) {
		return nil
	}
	wanted := sets.New[string]()
	endpoints, _ := e.translate(s, original)
	for _, endpoint := range endpoints {
		wanted.Insert(endpoint.Addresses...)
	}
	pruned := copied.DeepCopy()
	pruned.Endpoints = slices.DeleteFunc(pruned.Endpoints, func(endpoint discoveryv1.Endpoint) bool { return !wanted.HasAll(endpoint.Addresses...) })
	if len(pruned.Endpoints) == len(copied.Endpoints) {
		return nil
	}
	delete(pruned.Annotations, keys.Hash)
	_, err := resources.EndpointSlices.In(s.Super).Patch(ctx, copied, pruned)
	return err
}

// ReportRefused tells the tenant which of a slice's addresses are left out. It is a step for [engine.Controller.OnSuccess].
func (e EndpointSlices) ReportRefused(ctx context.Context, s *engine.Session, key engine.Key) error {
	slice, ok := resources.EndpointSlices.In(s.Tenant).Get(key.Namespace, key.Name)
	if !ok || !e.selects(s, slice) {
		return nil
	}
	_, refused := e.translate(s, slice)
	if len(refused) == 0 {
		return nil
	}
	refusal := s.Policy.Forbid("endpoints", "addresses other than this cluster's pods and the ranges that it lists; "+
		"no traffic goes to "+strings.Join(refused, ", "))
	return resources.EndpointSlices.Report(ctx, s, slice, refusal)
}
