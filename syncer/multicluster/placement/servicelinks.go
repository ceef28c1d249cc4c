package placement

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/pod/podtranslate"
)

const serviceLinksName = "ServiceLinks"

// serviceLinks keeps, in each of a target's super namespaces that has a pod, the environment variables that name the
// tenant's Services. The target's kubelet would fill them with the addresses of the mirror Services.
var serviceLinks = engine.Controller{
	Name:  serviceLinksName,
	Reads: []engine.CacheRef{resources.Pods.TenantCache()},
	Watches: []engine.Watch{
		resources.ConfigMaps.WatchSuper(func(s *engine.Session, c engine.Change[*corev1.ConfigMap]) {
			if c.Last.Name == podtranslate.ServiceVariables {
				s.Enqueue(serviceLinksKey(c.Last.Annotations[keys.Namespace]))
			}
		}),
		resources.Services.WatchTenant(func(s *engine.Session, c engine.Change[*corev1.Service]) {
			if len(resources.AssignedTo(s, s.TargetName, c.Last.Namespace)) > 0 {
				s.Enqueue(serviceLinksKey(c.Last.Namespace))
			}
		}),
	},
	Reconcile: func(ctx context.Context, s *engine.Session, key engine.Key) error {
		namespace, ok := engine.Namespaces.In(s.Super).Get("", s.Namespace(key.Namespace))
		if !ok || namespace.DeletionTimestamp != nil {
			return nil
		}
		links := &corev1.ConfigMap{
			ObjectMeta: s.OwnMeta(key.Namespace, podtranslate.ServiceVariables),
			Data:       podtranslate.ServiceLinks(resources.Services.In(s.Tenant).List(key.Namespace)),
		}
		_, err := resources.ConfigMaps.In(s.Super).Put(ctx, links, func(existing, want *corev1.ConfigMap) { existing.Data = want.Data })
		return err
	},
}

func serviceLinksKey(namespace string) engine.Key {
	return engine.Key{Controller: serviceLinksName, Namespace: namespace}
}
