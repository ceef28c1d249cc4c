// Package fence keeps a tenant's packets inside it, with NetworkPolicies of the super cluster.
//
// Policies only add, so the tenant's own could widen any that we made. Each super namespace therefore denies all, our
// allowance selects only the pods that no policy of the tenant's selects, and the tenant's rules are cut down to the
// boundary on their way.
package fence

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/reach"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
)

// No cache holds the super cluster's own Services. A shared one's selector is noticed as soon as its address is.
const (
	sharedPeriod = 15 * time.Second
	apiPeriod    = 10 * time.Minute
)

// BoundaryKey is to be enqueued when the survey of the super cluster has news.
var BoundaryKey = engine.Key{Kind: "Boundary"}

// boundary is the most that an isolated tenant's pods may do.
type boundary struct {
	egress, ingress []reach.Grant
	// api is the API server's cluster IP. A range that holds it is taken to mean the cluster's own addresses too.
	api    netip.Addr
	digest string
}

// Super is what a fence needs to know of the super cluster.
type Super struct {
	Live   client.Reader
	Survey *reach.Survey
}

// fence is one session's.
type fence struct {
	Super
	known atomic.Pointer[boundary]
}

// Kinds returns the kinds that fence one session's tenant, and sync its NetworkPolicies.
func Kinds(super Super) []engine.Kind {
	f := &fence{Super: super}
	return []engine.Kind{f.namespaces(), f.copies(), {
		Name: BoundaryKey.Kind, Required: []engine.Key{BoundaryKey}, Reconcile: f.survey,
		Watches: []engine.Watch{resources.Services.Below(func(t *engine.Tenant, c engine.Change[*corev1.Service]) {
			if !equality.Semantic.DeepEqual(nodePorts(c.Old), nodePorts(c.Now)) {
				t.Enqueue(BoundaryKey)
			}
		})},
	}}
}

// boundary returns nil for a tenant that is not isolated.
func (f *fence) boundary(ctx context.Context, t *engine.Tenant) (*boundary, error) {
	if f.known.Load() == nil {
		if err := t.Sync(ctx, BoundaryKey); err != nil {
			return nil, err
		}
	}
	return f.known.Load(), nil
}

func (f *fence) survey(ctx context.Context, t *engine.Tenant, key engine.Key) error {
	if !t.Policy.Isolated() {
		return nil
	}
	if t.EnqueueAfter(key, apiPeriod); len(t.Policy.Services.Shared) > 0 {
		t.EnqueueAfter(key, sharedPeriod)
	}
	cluster, err := f.Survey.Cluster(ctx)
	if err != nil {
		return err
	}
	api, err := f.api(ctx, t, cluster)
	if err != nil {
		return err
	}
	shared, err := cluster.Shared(ctx, f.Live, &t.Policy.TenantProfileSpec)
	if err != nil {
		return err
	}
	now := newBoundary(t.Settings, cluster, api, shared, resources.Services.In(t.Below).Of(t))
	if before := f.known.Swap(now); before != nil && before.digest != now.digest {
		for _, namespace := range engine.Namespaces.In(t.Below).Of(t) {
			enqueueNamespace(t, namespace.Annotations[keys.Namespace])
		}
	}
	return nil
}

func newBoundary(s engine.Settings, cluster reach.Cluster, api reach.Grant, shared []reach.Grant, own []*corev1.Service) *boundary {
	profile := &s.Policy.TenantProfileSpec
	b := &boundary{
		egress: append([]reach.Grant{{Pods: reach.TenantPods(s.ID), Addresses: cluster.Dialable(profile)}, api}, shared...),
		ingress: []reach.Grant{{
			Pods:      slices.Concat(reach.TenantPods(s.ID), reach.PlatformPods()),
			Addresses: reach.Union(cluster.Outside(profile), reach.Parse(profile.Network.Ingress...)),
		}, {
			// It calls webhooks and aggregated APIs, and proxies.
			Pods: api.Pods, Addresses: api.Addresses, Service: api.Service,
		}},
	}
	b.api, _ = netip.ParseAddr(s.APIAddresses[0]) // The registry has checked it.
	// Another node's port is dialled as it is, and only that node knows that it leads back to the tenant.
	if ports := nodePorts(own...); len(ports) > 0 {
		b.egress = append(b.egress, reach.Grant{Addresses: cluster.Nodes, Ports: ports})
	}
	b.digest = engine.Hash(networkingv1.NetworkPolicySpec{Egress: reach.Egress(b.egress...), Ingress: reach.Ingress(b.ingress...)})
	return b
}

// api finds the API server's pods by its Service, so that it may be any provider's.
func (f *fence) api(ctx context.Context, t *engine.Tenant, cluster reach.Cluster) (reach.Grant, error) {
	var found corev1.ServiceList
	// Its own namespace is the cheaper to search.
	for _, namespace := range []string{t.Source.Namespace, metav1.NamespaceAll} {
		if err := f.Live.List(ctx, &found, client.InNamespace(namespace), client.MatchingFields{"spec.clusterIP": t.APIAddresses[0]}); err != nil {
			return reach.Grant{}, err
		} else if len(found.Items) > 0 {
			break
		}
	}
	if len(found.Items) == 0 {
		return reach.Grant{}, fmt.Errorf("%w for a Service with the API server's address, %s", engine.ErrWait, t.APIAddresses[0])
	}
	if len(found.Items[0].Spec.Selector) == 0 {
		t.EnqueueAfter(BoundaryKey, sharedPeriod)
	}
	return cluster.Behind(ctx, f.Live, &found.Items[0])
}

// nodePorts leaves out reservations, which may never become Services.
func nodePorts(services ...*corev1.Service) (ports []networkingv1.NetworkPolicyPort) {
	for _, service := range services {
		if service == nil || service.Annotations[keys.UID] == "" {
			continue
		}
		for _, port := range service.Spec.Ports {
			if port.NodePort != 0 {
				ports = append(ports, reach.Ports(port.Protocol, port.NodePort)...)
			}
		}
	}
	return reach.Sorted(ports)
}
