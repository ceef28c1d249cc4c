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
var Fixtures = engine.Kind{
	Name: fixturesKind,
	Watches: []engine.Watch{
		resources.ServiceAccounts.Below(fixtureChanged[*corev1.ServiceAccount](podtranslate.Account)),
		resources.ConfigMaps.Below(fixtureChanged[*corev1.ConfigMap](podtranslate.APIVariables)),
		resources.ConfigMaps.Below(fixtureChanged[*corev1.ConfigMap](podtranslate.ServiceVariables)),
		resources.Services.Above(func(t *engine.Tenant, c engine.Change[*corev1.Service]) {
			if t.Target != nil && len(resources.SentTo(t, t.Target.Name, c.Last.Namespace)) > 0 {
				t.Enqueue(fixturesKey(c.Last.Namespace))
			}
		}),
	},
	Reconcile: func(ctx context.Context, t *engine.Tenant, key engine.Key) error {
		namespace, ok := engine.Namespaces.In(t.Below).Get("", t.Namespace(key.Namespace))
		if !ok || namespace.DeletionTimestamp != nil {
			return nil
		}
		_, err := resources.ServiceAccounts.In(t.Below).Put(ctx, &corev1.ServiceAccount{
			ObjectMeta: t.OwnMeta(key.Namespace, podtranslate.Account), AutomountServiceAccountToken: new(false),
		}, nil)
		if err != nil {
			return err
		}
		put := func(name string, variables map[string]string) error {
			_, err := resources.ConfigMaps.In(t.Below).Put(ctx, &corev1.ConfigMap{ObjectMeta: t.OwnMeta(key.Namespace, name), Data: variables},
				func(existing, want *corev1.ConfigMap) { existing.Data = want.Data })
			return err
		}
		if err := put(podtranslate.APIVariables, podtranslate.VariablesAt(t.APIServer())); err != nil || t.Target == nil {
			return err
		}
		return put(podtranslate.ServiceVariables, podtranslate.Links(resources.Services.In(t.Above).List(key.Namespace)))
	},
}

func fixturesKey(namespace string) engine.Key {
	return engine.Key{Kind: fixturesKind, Namespace: namespace}
}

func fixtureChanged[T client.Object](name string) func(*engine.Tenant, engine.Change[T]) {
	return func(t *engine.Tenant, c engine.Change[T]) {
		if c.Last.GetName() == name {
			t.Enqueue(fixturesKey(c.Last.GetAnnotations()[keys.Namespace]))
		}
	}
}

var bootstrapKey = engine.Key{Kind: "Bootstrap"}

// Bootstrap keeps a new tenant from being called ready before its controller-manager has made what a first pod needs.
var Bootstrap = engine.Kind{
	Name:     bootstrapKey.Kind,
	Required: []engine.Key{bootstrapKey},
	Watches: []engine.Watch{
		resources.ServiceAccounts.Above(engine.EnqueueIfNamed[*corev1.ServiceAccount]("default", bootstrapKey)),
		resources.ConfigMaps.Above(engine.EnqueueIfNamed[*corev1.ConfigMap](mapping.RootCA, bootstrapKey)),
	},
	Reconcile: func(_ context.Context, t *engine.Tenant, _ engine.Key) error {
		_, account := resources.ServiceAccounts.In(t.Above).Get(metav1.NamespaceDefault, "default")
		if _, ca := resources.ConfigMaps.In(t.Above).Get(metav1.NamespaceDefault, mapping.RootCA); !account || !ca {
			return fmt.Errorf("%w for the controller-manager to make the default ServiceAccount", engine.ErrWait)
		}
		return nil
	},
}
