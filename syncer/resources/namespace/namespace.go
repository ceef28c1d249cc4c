// Package namespace keeps one super namespace for each of a tenant's namespaces.
package namespace

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/storage"
)

// Controller syncs namespaces. It matches a super namespace by name alone, because each object in it is checked by UID.
var Controller = engine.Controller{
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
	Reconcile: reconcile,
}

func reconcile(ctx context.Context, s *engine.Session, key engine.Key) error {
	originals, copies := engine.Namespaces.In(s.Tenant), engine.Namespaces.In(s.Super)
	if original, ok := originals.Get("", key.Name); ok {
		_, err := copies.Put(ctx, s.NamespaceFor(original.Name, original.Labels), nil)
		return engine.Namespaces.Report(ctx, s, original, err)
	}
	orphan, ok := copies.Get("", s.Namespace(key.Name))
	if !ok || orphan.DeletionTimestamp != nil || orphan.Labels[keys.Tenant] != s.ID || storage.HasUnconfirmedClaims(s, orphan.Name) {
		return nil
	}
	// The Service webhook may have created the super namespace for a namespace that the cache does not show yet.
	if _, exists, err := originals.Fetch(ctx, "", key.Name); exists || err != nil {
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
	return copies.Delete(ctx, orphan)
}
