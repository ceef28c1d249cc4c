package kinds

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
)

// Namespaces each have one super namespace. It is matched by name alone: its contents are each checked by UID.
var Namespaces = engine.Controller{
	Name: engine.Namespaces.Kind,
	Watches: []engine.Watch{
		engine.Namespaces.WatchTenant(engine.Namespaces.EnqueueSelf),
		engine.Namespaces.WatchSuper(func(t *engine.Session, c engine.Change[*corev1.Namespace]) {
			if name := c.Last.Annotations[keys.Namespace]; name != "" {
				t.Enqueue(engine.Namespaces.Key("", name))
				if c.Added {
					t.EnqueueWaiting(name)
				}
			}
		}),
		resources.Claims.WatchSuper(func(t *engine.Session, c engine.Change[*corev1.PersistentVolumeClaim]) {
			if name := c.Last.Annotations[keys.Namespace]; c.Gone && name != "" {
				t.Enqueue(engine.Namespaces.Key("", name))
			}
		}),
	},
	Reconcile: reconcileNamespace,
}

func reconcileNamespace(ctx context.Context, t *engine.Session, key engine.Key) error {
	above, below := engine.Namespaces.In(t.Tenant), engine.Namespaces.In(t.Super)
	if original, ok := above.Get("", key.Name); ok {
		// A target gets one only when something needs it.
		if _, made := below.Get("", t.Namespace(key.Name)); !made && t.Target != nil {
			return nil
		}
		_, err := below.Put(ctx, t.NamespaceFor(original.Name, original.Labels), nil)
		return engine.Namespaces.Report(ctx, t, original, err)
	}
	orphan, ok := below.Get("", t.Namespace(key.Name))
	if !ok || orphan.DeletionTimestamp != nil || orphan.Labels[keys.Tenant] != t.ID || holdsForgotten(t, orphan.Name) {
		return nil
	}
	// The Service webhook may have made it for a namespace that the cache has yet to hear of.
	if _, exists, err := above.Fetch(ctx, "", key.Name); exists || err != nil {
		return err
	}
	if err := t.VerifyRemoval(ctx); err != nil {
		return err
	}
	for _, claim := range resources.Claims.In(t.Super).List(orphan.Name) {
		if err := protectVolume(ctx, t, claim); err != nil {
			return err
		}
	}
	return below.Delete(ctx, orphan)
}
