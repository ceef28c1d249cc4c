package network

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/multicluster/placement"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/networking"
)

// HomeIngresses syncs Ingresses in the home cluster, and tells the other sessions when a copy comes or goes.
var HomeIngresses = networking.Ingresses.WithWatches(
	resources.Ingresses.WatchSuper(func(s *engine.Session, c engine.Change[*networkingv1.Ingress]) {
		if (c.Added || c.Gone) && len(s.Clusters().Targets()) > 0 {
			s.Sessions().Enqueue(resources.Ingresses.Key(c.Last.Annotations[keys.Namespace], c.Last.Name))
		}
	}),
)

// TargetIngresses copies an Ingress to each target that has its class and runs one of its backends.
var TargetIngresses = networking.IngressReplicas(servedInTarget).WithWatches(
	placement.OnRemotePods(resources.Ingresses),
	resources.Services.WatchSuper(func(s *engine.Session, c engine.Change[*corev1.Service]) {
		resources.Ingresses.EnqueueAll(s, c.Last.Annotations[keys.Namespace])
	}),
).WithReads(resources.Pods.SuperCache())

// servedInTarget asks for a copy in the home cluster, which shows that the Ingress may have its hosts.
func servedInTarget(s *engine.Session, ingress *networkingv1.Ingress) bool {
	_, copiedAtHome := networking.IngressCopy(s.Sessions().Home(), ingress)
	return copiedAtHome && networking.HasIngressClass(s, ingress) && slices.ContainsFunc(resources.Backends(ingress), func(name string) bool {
		backend, ok := resources.Services.In(s.Tenant).Get(ingress.Namespace, name)
		return ok && placement.SelectsRemotePod(s, backend)
	})
}
