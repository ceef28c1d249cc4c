package placement

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/cache"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
)

// idleTTL is how long a tenant's DNS and Services stay in a target that has none of its pods, in case more come.
const idleTTL = 2 * time.Minute

var presenceKey = engine.Key{Controller: "Presence"}

// Presence returns, for one session, the controller that deletes the tenant's namespaces in a target once its last pod has
// left. A namespace that has a claim stays.
func Presence() engine.Controller {
	var idleSince time.Time
	return engine.Controller{
		Name:  presenceKey.Controller,
		Reads: []engine.CacheRef{resources.Claims.TenantCache()},
		Watches: []engine.Watch{
			engine.Namespaces.WatchSuper(func(s *engine.Session, _ engine.Change[*corev1.Namespace]) { s.Enqueue(presenceKey) }),
			resources.Pods.WatchTenant(func(s *engine.Session, c engine.Change[*corev1.Pod]) {
				if (!c.Added && OwnsPod(s, c.Old)) != (!c.Gone && OwnsPod(s, c.Now)) {
					s.Enqueue(presenceKey)
				}
			}),
			resources.Pods.WatchSuper(enqueuePresenceIfGone[*corev1.Pod]),
			resources.Claims.WatchSuper(enqueuePresenceIfGone[*corev1.PersistentVolumeClaim]),
		},
		Reconcile: func(ctx context.Context, s *engine.Session, key engine.Key) error {
			namespaces := engine.Namespaces.In(s.Super).OfTenant(s.ID)
			if len(namespaces) == 0 || targetNeeded(s) {
				idleSince = time.Time{}
				return nil
			}
			idleSince = cmp.Or(idleSince, s.Clock().Now())
			if left := idleTTL - s.Clock().Since(idleSince); left > 0 && s.Allowed() && !s.Cluster().Draining {
				s.EnqueueAfter(key, left)
				return nil
			}
			for _, namespace := range namespaces {
				if namespace.DeletionTimestamp == nil && !hasClaims(s, namespace) {
					if err := engine.Namespaces.In(s.Super).Delete(ctx, namespace); err != nil {
						return err
					}
				}
			}
			return nil
		},
	}
}

// targetNeeded reports whether the tenant still needs the target. That includes
// while a claim keeps kube-system, as the Services would make their namespaces again.
func targetNeeded(s *engine.Session) bool {
	system, ok := engine.Namespaces.In(s.Super).Get("", s.Namespace(metav1.NamespaceSystem))
	return resources.Pods.In(s.Super).Count(cache.TenantIndex, s.ID) > 0 || s.Allowed() && len(resources.AssignedTo(s, s.TargetName, "")) > 0 ||
		ok && hasClaims(s, system)
}

func enqueuePresenceIfGone[T client.Object](s *engine.Session, c engine.Change[T]) {
	if c.Gone {
		s.Enqueue(presenceKey)
	}
}

// hasClaims reports whether a super namespace has a claim, or is about to get one.
func hasClaims(s *engine.Session, super *corev1.Namespace) bool {
	return resources.Claims.In(s.Super).Count(cache.NamespaceIndex, super.Name) > 0 ||
		slices.ContainsFunc(resources.Claims.In(s.Tenant).List(super.Annotations[keys.Namespace]), func(claim *corev1.PersistentVolumeClaim) bool {
			return OfClaim(s, claim) == s.TargetName
		})
}
