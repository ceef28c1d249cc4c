package engine

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/cache"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

const (
	relabelWorkers = 8
	relabelPeriod  = 500 * time.Millisecond
)

// moveToShard gives the tenant's objects in the super cluster this shard's label, and returns when the caches have them
// all. Until then a copy that runs would look lost. It fails only if ctx ends.
func moveToShard(ctx context.Context, s *Session, caches []*resourceCache) error {
	left := slices.DeleteFunc(slices.Clone(caches), func(c *resourceCache) bool {
		return c != s.Super.caches.get(c.GroupVersionResource) || !c.scope.hasCopies()
	})
	for clock := s.tenant.engine.clock; ; {
		began := clock.Now()
		left = slices.DeleteFunc(left, func(c *resourceCache) bool {
			done, err := relabel(ctx, s.Settings, c.Cache)
			if err != nil {
				s.startup.waitFor("moving to this shard: " + err.Error())
			}
			return done && err == nil
		})
		if len(left) == 0 {
			return nil
		}
		if !sleep(ctx, clock, relabelPeriod-clock.Since(began)) {
			return ctx.Err()
		}
	}
}

// relabel patches the objects that have another shard's label. It reports whether the cache already had every object that
// the syncer has made for the tenant.
func relabel(ctx context.Context, s translate.Settings, c *cache.Cache) (done bool, err error) {
	found, err := c.ListMetadata(ctx, keys.Tenant+"="+s.ID+","+keys.Shard)
	if err != nil {
		return false, err
	}
	var patches errgroup.Group
	patches.SetLimit(relabelWorkers)
	done = true
	for _, obj := range found.Items {
		// An object that has only inherited the labels is not waited for: its controller may put them back until its owner has moved.
		madeBySyncer := metav1.HasAnnotation(obj.ObjectMeta, keys.Namespace) &&
			!slices.ContainsFunc(obj.OwnerReferences, func(o metav1.OwnerReference) bool { return o.Kind != Namespaces.Kind })
		cached, ok := c.Get(obj.Namespace, obj.Name)
		otherShard := obj.Labels[keys.Shard] != s.Shard
		if madeBySyncer && (otherShard || !ok || cache.Version(cached) < cache.Version(&obj)) {
			done = false
		}
		if otherShard {
			patches.Go(func() error {
				err := c.SetShard(ctx, &obj, s.Shard)
				if !madeBySyncer {
					return nil
				}
				return err
			})
		}
	}
	return done, patches.Wait()
}
