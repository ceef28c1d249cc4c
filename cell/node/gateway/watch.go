package gateway

import (
	"context"
	"slices"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/node/index"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
)

// Watch notifies each connection of the changes that concern it. It returns once the cache has synced. Call it before
// Serve, because a view built from an empty cache would take objects away from running pods.
func (g *Gateway) Watch(ctx context.Context, informers cache.Informers) error {
	data := func(kind string) func(client.Object) []string {
		return func(obj client.Object) []string { return []string{dataTopic(kind, client.ObjectKeyFromObject(obj))} }
	}
	for kind, topics := range map[client.Object]func(client.Object) []string{
		&corev1.Pod{}: func(pod client.Object) []string { return []string{string(pod.GetUID())} },
		&infrav1.Cell{}: func(cell client.Object) []string {
			if dialAddress(cell.(*infrav1.Cell)) != "" {
				g.dialQueue().Add(cell.GetName())
			}
			return nil
		},
		&networkingv1.NetworkPolicy{}:     func(policy client.Object) []string { return []string{policiesTopic(policy.GetNamespace())} },
		&corev1.Namespace{}:               func(client.Object) []string { return []string{namespacesTopic} },
		index.Metadata(podspec.Secret):    data(podspec.Secret),
		index.Metadata(podspec.ConfigMap): data(podspec.ConfigMap),
		&corev1.Service{}:                 func(service client.Object) []string { return index.ServiceTopics(service.(*corev1.Service)) },
		&discoveryv1.EndpointSlice{}: func(slice client.Object) []string {
			// If the Service is not in the cache, its own event notifies the cells.
			var service corev1.Service
			if g.Client.Get(ctx, index.ServiceOf(slice), &service, client.UnsafeDisableDeepCopy) != nil {
				return nil
			}
			return index.ServiceTopics(&service)
		},
	} {
		informer, err := informers.GetInformer(ctx, kind)
		if err != nil {
			return err
		}
		changed := func(item any) {
			if tombstone, ok := item.(toolscache.DeletedFinalStateUnknown); ok {
				item = tombstone.Obj
			}
			g.notify(topics(item.(client.Object)))
		}
		_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
			AddFunc: changed, DeleteFunc: changed, UpdateFunc: func(old, now any) { changed(old); changed(now) },
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func dataTopic(kind string, key client.ObjectKey) string { return kind + ":" + key.String() }

func (g *Gateway) notify(topics []string) {
	if len(topics) == 0 {
		return
	}
	g.locked(func() {
		for _, connection := range g.connections {
			connection.view.notify(topics)
			connection.policy.notify(topics)
		}
	})
}

// subscription is a set of topics, and a signal that one of them has changed.
type subscription struct {
	topics  atomic.Pointer[sets.Set[string]]
	changed chan struct{}
}

func newSubscription(topics ...string) *subscription {
	i := &subscription{changed: make(chan struct{}, 1)}
	i.topics.Store(new(sets.New(topics...)))
	return i
}

func (i *subscription) notify(topics []string) {
	if slices.ContainsFunc(topics, i.topics.Load().Has) {
		select {
		case i.changed <- struct{}{}:
		default:
		}
	}
}
