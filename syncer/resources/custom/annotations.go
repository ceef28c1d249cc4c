package custom

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

// routingGroups have kinds that admit callers and hold no data, so that a copy can be deleted and made again.
var routingGroups = []string{"gateway.networking.k8s.io", "route.openshift.io"}

// passRestrictions treats an object's annotations as an Ingress's, since any kind may be a route or a load balancer.
func passRestrictions(s *engine.Session, copied, original *unstructured.Unstructured) error {
	check := s.Policy.CheckKnownAnnotations
	if slices.Contains(routingGroups, original.GroupVersionKind().Group) {
		check = s.Policy.CheckAnnotations
	}
	if err := check(original.GetAnnotations()); err != nil {
		return err
	}
	annotations := policy.Restrictions(original.GetAnnotations())
	maps.Copy(annotations, copied.GetAnnotations())
	copied.SetAnnotations(annotations)
	return nil
}

// withdrawing deletes the copy of a refused route if it would go on serving without a guard that the original has.
func withdrawing(r resource, objects engine.Controller) engine.Controller {
	if !slices.Contains(routingGroups, r.Group) {
		return objects
	}
	return objects.OnRefusal(func(ctx context.Context, s *engine.Session, key engine.Key) error {
		original, present := r.In(s.Tenant).Get(key.Namespace, key.Name)
		copied, exists := r.In(s.Super).Get(s.Namespace(key.Namespace), key.Name)
		if !present || !exists || !translate.IsCopy(copied, original) {
			return nil
		}
		return resources.KeepGuarded(ctx, s, r.In(s.Super), original, copied)
	})
}
