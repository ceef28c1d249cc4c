package placement

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

const (
	evictionName = "Eviction"
	// evictionRetry is the wait after a budget has refused an eviction.
	evictionRetry = 3 * time.Second
)

// evictions empties a target that is being drained. It evicts in the tenant, whose budgets count the pods of all clusters.
var evictions = engine.Controller{
	Name: evictionName, Background: true, Reconcile: evict,
	Reads: []engine.CacheRef{resources.Pods.SuperCache()},
	Watches: []engine.Watch{resources.Pods.WatchTenant(func(s *engine.Session, c engine.Change[*corev1.Pod]) {
		if !c.Gone && evictable(s, c.Now) {
			s.Enqueue(engine.Key{Controller: evictionName, Namespace: c.Now.Namespace, Name: c.Now.Name})
		}
	})},
}

// evictable is false for a pod that has no copy on a node, which moves by itself.
func evictable(s *engine.Session, original *corev1.Pod) bool {
	if !s.Cluster().Draining || original.Spec.NodeName == "" || original.DeletionTimestamp != nil || podspec.Finished(original) || podspec.IsDaemon(original) {
		return false
	}
	copied, ok := resources.Pods.In(s.Super).Get(s.Namespace(original.Namespace), original.Name)
	return ok && translate.IsCopy(copied, original)
}

func evict(ctx context.Context, s *engine.Session, key engine.Key) error {
	original, ok := resources.Pods.In(s.Tenant).Get(key.Namespace, key.Name)
	if !ok || !evictable(s, original) {
		return nil
	}
	// The tenant's budgets cannot hold up the drain for longer than its profile allows.
	s.EnqueueAfter(key, evictionRetry)
	since := s.Cluster().DrainingSince
	if hold, bounded := s.Policy.DisruptionBudgetTimeout(); bounded && !since.IsZero() && s.Clock().Since(since) >= hold {
		if copied, ok := resources.Pods.In(s.Super).Get(s.Namespace(key.Namespace), key.Name); ok && copied.DeletionTimestamp == nil {
			return resources.Pods.In(s.Super).Delete(ctx, copied)
		}
		return nil
	}
	if err := resources.Pods.In(s.Tenant).Evict(ctx, original); !apierrors.IsTooManyRequests(err) {
		return err
	}
	return nil
}
