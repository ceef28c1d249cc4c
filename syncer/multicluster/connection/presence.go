package connection

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/multicluster/placement"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
)

// linger is how long a tenant's DNS and Services stay in a target that has none of its pods, in case more come.
const linger = 2 * time.Minute

var presenceKey = engine.Key{Controller: "Presence"}

// Presence returns, for one branch, the kind that takes the tenant out of a target once its last pod has left. A namespace
// that has a claim stays.
func Presence() engine.Controller {
	var idleSince time.Time
	return engine.Controller{
		Name: presenceKey.Controller,
		Watches: []engine.Watch{
			engine.Namespaces.WatchSuper(func(t *engine.Session, _ engine.Change[*corev1.Namespace]) { t.Enqueue(presenceKey) }),
			resources.Pods.WatchTenant(func(t *engine.Session, c engine.Change[*corev1.Pod]) {
				if (!c.Added && placement.Holds(t, c.Old)) != (!c.Gone && placement.Holds(t, c.Now)) {
					t.Enqueue(presenceKey)
				}
			}),
			resources.Pods.WatchSuper(whenGone[*corev1.Pod]),
			resources.Claims.WatchSuper(whenGone[*corev1.PersistentVolumeClaim]),
		},
		Reconcile: func(ctx context.Context, t *engine.Session, key engine.Key) error {
			namespaces := engine.Namespaces.In(t.Super).Of(t)
			if len(namespaces) == 0 || needed(t) {
				idleSince = time.Time{}
				return nil
			}
			idleSince = cmp.Or(idleSince, time.Now())
			if left := linger - time.Since(idleSince); left > 0 && t.Allowed() && !t.Target.Draining {
				t.EnqueueAfter(key, left)
				return nil
			}
			for _, namespace := range namespaces {
				if namespace.DeletionTimestamp == nil && !hasClaims(t, namespace) {
					if err := engine.Namespaces.In(t.Super).Delete(ctx, namespace); err != nil {
						return err
					}
				}
			}
			return nil
		},
	}
}

// needed is also true while a claim keeps kube-system, as the Services would make their namespaces again.
func needed(t *engine.Session) bool {
	system, ok := engine.Namespaces.In(t.Super).Get("", t.Namespace(metav1.NamespaceSystem))
	return resources.Pods.In(t.Super).Count(engine.TenantIndex, t.ID) > 0 || t.Allowed() && len(resources.SentTo(t, t.Target.Name, "")) > 0 ||
		ok && hasClaims(t, system)
}

func whenGone[T client.Object](t *engine.Session, c engine.Change[T]) {
	if c.Gone {
		t.Enqueue(presenceKey)
	}
}

// hasClaims also counts those that are on their way.
func hasClaims(t *engine.Session, below *corev1.Namespace) bool {
	return resources.Claims.In(t.Super).Count(engine.NamespaceIndex, below.Name) > 0 ||
		slices.ContainsFunc(resources.Claims.In(t.Tenant).List(below.Annotations[keys.Namespace]), func(claim *corev1.PersistentVolumeClaim) bool {
			return placement.OfClaim(t, claim) == t.Target.Name
		})
}
