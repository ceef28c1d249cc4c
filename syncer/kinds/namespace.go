package kinds

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/storage"
)

// Namespaces each have one super namespace. It is matched by name alone: its contents are each checked by UID.
var Namespaces = engine.Controller{
	Name: engine.Namespaces.Kind,
	Reads: []engine.CacheRef{
		storage.Volumes.TenantCache(),
		storage.Volumes.SuperCache(),
	},
	Watches: []engine.Watch{
		engine.Namespaces.WatchTenant(engine.Namespaces.EnqueueSelf),
		engine.Namespaces.WatchSuper(func(s *engine.Session, c engine.Change[*corev1.Namespace]) {
			if name := c.Last.Annotations[keys.Namespace]; name != "" {
				s.Enqueue(engine.Namespaces.Key("", name))
				if c.Added {
					s.EnqueueWaiting(name)
				}
			}
		}),
		resources.Claims.WatchSuper(func(s *engine.Session, c engine.Change[*corev1.PersistentVolumeClaim]) {
			if name := c.Last.Annotations[keys.Namespace]; c.Gone && name != "" {
				s.Enqueue(engine.Namespaces.Key("", name))
			}
		}),
	},
	Reconcile: reconcileNamespace,
}

func reconcileNamespace(ctx context.Context, s *engine.Session, key engine.Key) error {
	above, below := engine.Namespaces.In(s.Tenant), engine.Namespaces.In(s.Super)
	if original, ok := above.Get("", key.Name); ok {
		// A target gets one only when something needs it.
		if _, made := below.Get("", s.Namespace(key.Name)); !made && s.InTarget() {
			return nil
		}
		_, err := below.Put(ctx, s.NamespaceFor(original.Name, original.Labels), nil)
		return engine.Namespaces.Report(ctx, s, original, err)
	}
	orphan, ok := below.Get("", s.Namespace(key.Name))
	if !ok || orphan.DeletionTimestamp != nil || orphan.Labels[keys.Tenant] != s.ID || storage.HasUnconfirmedClaims(s, orphan.Name) {
		return nil
	}
	// The Service webhook may have made it for a namespace that the cache has yet to hear of.
	if _, exists, err := above.Fetch(ctx, "", key.Name); exists || err != nil {
		return err
	}
	if err := s.VerifyRemoval(ctx); err != nil {
		return err
	}
	for _, claim := range resources.Claims.In(s.Super).List(orphan.Name) {
		if err := storage.ProtectVolume(ctx, s, claim); err != nil {
			return err
		}
	}
	return below.Delete(ctx, orphan)
}
