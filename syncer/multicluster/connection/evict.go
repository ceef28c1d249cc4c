package connection

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
)

const (
	evictionKind = "Eviction"
	// evictionRetry is the wait after a budget has said no.
	evictionRetry = 3 * time.Second
)

// Evictions empties a target that is being drained. It evicts in the tenant, whose budgets count the pods of all clusters.
var Evictions = engine.Controller{
	Name: evictionKind, Background: true, Reconcile: evict,
	Watches: []engine.Watch{resources.Pods.WatchTenant(func(t *engine.Session, c engine.Change[*corev1.Pod]) {
		if !c.Gone && evictable(t, c.Now) {
			t.Enqueue(engine.Key{Controller: evictionKind, Namespace: c.Now.Namespace, Name: c.Now.Name})
		}
	})},
}

// evictable is false for a pod that has no copy on a node, which moves by itself.
func evictable(t *engine.Session, pod *corev1.Pod) bool {
	if !t.Target.Draining || pod.Spec.NodeName == "" || pod.DeletionTimestamp != nil || podspec.Finished(pod) || podspec.IsDaemon(pod) {
		return false
	}
	below, ok := resources.Pods.In(t.Super).Get(t.Namespace(pod.Namespace), pod.Name)
	return ok && engine.IsCopy(below, pod)
}

func evict(ctx context.Context, t *engine.Session, key engine.Key) error {
	pod, ok := resources.Pods.In(t.Tenant).Get(key.Namespace, key.Name)
	if !ok || !evictable(t, pod) {
		return nil
	}
	// Whatever the tenant answers, it cannot hold the drain beyond its profile's time.
	t.EnqueueAfter(key, evictionRetry)
	since := t.Target.DrainingSince
	if hold, bounded := t.Policy.DisruptionBudgetTimeout(); bounded && !since.IsZero() && time.Since(since) >= hold {
		if below, ok := resources.Pods.In(t.Super).Get(t.Namespace(key.Namespace), key.Name); ok && below.DeletionTimestamp == nil {
			return resources.Pods.In(t.Super).Delete(ctx, below)
		}
		return nil
	}
	if err := resources.Pods.In(t.Tenant).Evict(ctx, pod); !apierrors.IsTooManyRequests(err) {
		return err
	}
	return nil
}
