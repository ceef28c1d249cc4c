package pod

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/pod/podtranslate"
)

const prerequisitesName = "PodPrerequisites"

// Prerequisites keeps the ServiceAccount and the ConfigMap that every copy needs in its super namespace. They are created
// with the namespace's first pod.
var Prerequisites = engine.Controller{
	Name: prerequisitesName,
	Watches: []engine.Watch{
		resources.ServiceAccounts.WatchSuper(prerequisiteChanged[*corev1.ServiceAccount](podtranslate.Account)),
		resources.ConfigMaps.WatchSuper(prerequisiteChanged[*corev1.ConfigMap](podtranslate.APIVariables)),
	},
	Reconcile: func(ctx context.Context, s *engine.Session, key engine.Key) error {
		namespace, ok := engine.Namespaces.In(s.Super).Get("", s.Namespace(key.Namespace))
		if !ok || namespace.DeletionTimestamp != nil {
			return nil
		}
		_, err := resources.ServiceAccounts.In(s.Super).Put(ctx, &corev1.ServiceAccount{
			ObjectMeta: s.OwnMeta(key.Namespace, podtranslate.Account), AutomountServiceAccountToken: new(false),
		}, nil)
		if err != nil {
			return err
		}
		variables := &corev1.ConfigMap{ObjectMeta: s.OwnMeta(key.Namespace, podtranslate.APIVariables), Data: podtranslate.VariablesAt(s.APIServer())}
		_, err = resources.ConfigMaps.In(s.Super).Put(ctx, variables, func(existing, want *corev1.ConfigMap) { existing.Data = want.Data })
		return err
	},
}

func prerequisitesKey(namespace string) engine.Key {
	return engine.Key{Controller: prerequisitesName, Namespace: namespace}
}

func prerequisiteChanged[T client.Object](name string) func(*engine.Session, engine.Change[T]) {
	return func(s *engine.Session, c engine.Change[T]) {
		if c.Last.GetName() == name {
			s.Enqueue(prerequisitesKey(c.Last.GetAnnotations()[keys.Namespace]))
		}
	}
}
