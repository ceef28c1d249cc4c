package pod

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/pod/podtranslate"
)

const fixturesKind = "PodFixtures"

// Fixtures keeps what every copy needs in its super namespace. They are made with the namespace's first pod.
var Fixtures = engine.Controller{
	Name:  fixturesKind,
	Reads: []engine.CacheRef{resources.Pods.TenantCache()},
	Watches: []engine.Watch{
		resources.ServiceAccounts.WatchSuper(fixtureChanged[*corev1.ServiceAccount](podtranslate.Account)),
		resources.ConfigMaps.WatchSuper(fixtureChanged[*corev1.ConfigMap](podtranslate.APIVariables)),
		resources.ConfigMaps.WatchSuper(fixtureChanged[*corev1.ConfigMap](podtranslate.ServiceVariables)),
		resources.Services.WatchTenant(func(s *engine.Session, c engine.Change[*corev1.Service]) {
			if s.InTarget() && len(resources.SentTo(s, s.TargetName, c.Last.Namespace)) > 0 {
				s.Enqueue(fixturesKey(c.Last.Namespace))
			}
		}),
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
		put := func(name string, variables map[string]string) error {
			_, err := resources.ConfigMaps.In(s.Super).Put(ctx, &corev1.ConfigMap{ObjectMeta: s.OwnMeta(key.Namespace, name), Data: variables},
				func(existing, want *corev1.ConfigMap) { existing.Data = want.Data })
			return err
		}
		if err := put(podtranslate.APIVariables, podtranslate.VariablesAt(s.APIServer())); err != nil || !s.InTarget() {
			return err
		}
		return put(podtranslate.ServiceVariables, podtranslate.Links(resources.Services.In(s.Tenant).List(key.Namespace)))
	},
}

func fixturesKey(namespace string) engine.Key {
	return engine.Key{Controller: fixturesKind, Namespace: namespace}
}

func fixtureChanged[T client.Object](name string) func(*engine.Session, engine.Change[T]) {
	return func(s *engine.Session, c engine.Change[T]) {
		if c.Last.GetName() == name {
			s.Enqueue(fixturesKey(c.Last.GetAnnotations()[keys.Namespace]))
		}
	}
}

var bootstrapKey = engine.Key{Controller: "Bootstrap"}

// Bootstrap keeps a new tenant from being called ready before its controller-manager has made what a first pod needs.
var Bootstrap = engine.Controller{
	Name:     bootstrapKey.Controller,
	Required: []engine.Key{bootstrapKey},
	Watches: []engine.Watch{
		resources.ServiceAccounts.WatchTenant(engine.EnqueueIfNamed[*corev1.ServiceAccount]("default", bootstrapKey)),
		resources.ConfigMaps.WatchTenant(engine.EnqueueIfNamed[*corev1.ConfigMap](mapping.RootCA, bootstrapKey)),
	},
	Reconcile: func(_ context.Context, s *engine.Session, _ engine.Key) error {
		_, account := resources.ServiceAccounts.In(s.Tenant).Get(metav1.NamespaceDefault, "default")
		if _, ca := resources.ConfigMaps.In(s.Tenant).Get(metav1.NamespaceDefault, mapping.RootCA); !account || !ca {
			return fmt.Errorf("%w for the controller-manager to make the default ServiceAccount", engine.ErrWait)
		}
		return nil
	},
}
