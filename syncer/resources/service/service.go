// Package service gives a tenant's Services the super cluster's addresses.
//
// A [Webhook] in the tenant reserves each address in the super cluster before the Service is stored, and the controller
// then adopts the reservation. A Service that got past the webhook with an address that it cannot have is repaired.
package service

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

// Controller syncs Services.
var Controller = engine.Controller{
	Name:     resources.Services.Kind,
	Required: []engine.Key{API, DNS},
	Watches: []engine.Watch{
		resources.Services.WatchTenant(resources.Services.EnqueueSelf),
		resources.Services.WatchSuper(func(s *engine.Session, c engine.Change[*corev1.Service]) {
			s.Enqueue(resources.Services.Key(c.Last.Annotations[keys.Namespace], c.Last.Name))
			recountEndpoints(s)
		}),
		resources.Pods.WatchSuper(func(s *engine.Session, c engine.Change[*corev1.Pod]) {
			if c.Added || !c.Gone && !maps.Equal(c.Old.Labels, c.Now.Labels) {
				recountEndpoints(s)
			}
		}),
	},
	Reconcile: reconcile,
}

func reconcile(ctx context.Context, s *engine.Session, key engine.Key) error {
	switch key {
	case API:
		return reconcileAPI(ctx, s)
	case DNS:
		return reconcileDNS(ctx, s)
	case endpointsKey:
		return limitEndpoints(ctx, s)
	}
	stored, exists := resources.Services.In(s.Tenant).Get(key.Namespace, key.Name)
	var original *corev1.Service
	if exists {
		original = intended(stored)
	}
	// The tenant's DNS answers for an ExternalName. A copy would only let an ingress reach a neighbour.
	wanted := exists && original.Spec.Type != corev1.ServiceTypeExternalName

	copied, ok := resources.Services.In(s.Super).Get(s.Namespace(key.Namespace), key.Name)
	if ok {
		if _, _, ours := s.Original(copied); !ours {
			return nil
		}
		if wait, err := awaitRequest(ctx, s, original, copied); wait > 0 || err != nil {
			s.EnqueueAfter(key, max(wait, time.Second))
			return err
		}
		if !wanted || !belongsTo(copied, original) {
			return DeleteCopy(ctx, s, copied)
		}
	} else if wanted && original.DeletionTimestamp != nil {
		return nil
	}
	if !wanted {
		return nil
	}
	existing := copied
	copied, err := put(ctx, s, original, existing)
	if engine.Refused(err) && existing != nil {
		failure := keepClosed(ctx, s, stored, existing)
		return errors.Join(resources.Services.Report(ctx, s, stored, err), failure)
	}
	if err != nil {
		return resources.Services.Report(ctx, s, stored, err)
	}
	reportUnserved(ctx, s, stored, copied)
	if stored != original || !sameAllocation(&stored.Spec, &copied.Spec) {
		granted := original.Spec.DeepCopy()
		TakeAddresses(granted, &copied.Spec)
		takeNodePorts(granted, &copied.Spec)
		return resources.Services.Report(ctx, s, stored, repair(ctx, s, stored, granted))
	}
	return copyStatus(ctx, s, stored, copied)
}

func copyStatus(ctx context.Context, s *engine.Session, stored, copied *corev1.Service) error {
	changed := stored.DeepCopy()
	if resources.ClaimLoadBalancer(&changed.ObjectMeta, len(copied.Status.LoadBalancer.Ingress) > 0) {
		changed.Status.LoadBalancer = copied.Status.LoadBalancer
	}
	if equality.Semantic.DeepEqual(changed, stored) {
		return nil
	}
	_, err := resources.Services.In(s.Tenant).Patch(ctx, stored, changed, "status")
	return err
}

// awaitRequest returns how long to leave a copy alone because the request that it was reserved for may yet be stored.
func awaitRequest(ctx context.Context, s *engine.Session, original, copied *corev1.Service) (time.Duration, error) {
	wait := remainingHold(copied, s.Clock().Now())
	switch {
	case wait <= 0, original != nil && sameAllocation(&original.Spec, &copied.Spec), original == nil && !unclaimed(copied):
		return 0, nil
	case original == nil || !unclaimed(copied):
		return wait, nil
	}
	// Either the cache shows a deleted predecessor, or this reservation lost a race for the name.
	current, exists, err := resources.Services.In(s.Tenant).Fetch(ctx, original.Namespace, original.Name)
	if exists && current.UID == original.UID {
		return 0, nil
	}
	return wait, err
}

func belongsTo(copied, original *corev1.Service) bool {
	if unclaimed(copied) {
		return slices.Equal(copied.Spec.ClusterIPs, original.Spec.ClusterIPs)
	}
	return translate.IsCopy(copied, original) && Headless(&copied.Spec) == Headless(&original.Spec)
}

// DeleteCopy deletes a copy, unless the webhook has just changed it.
func DeleteCopy(ctx context.Context, s *engine.Session, copied *corev1.Service) error {
	if copied.DeletionTimestamp != nil {
		return nil
	}
	return resources.Services.In(s.Super).Delete(ctx, copied, client.Preconditions{ResourceVersion: &copied.ResourceVersion})
}

// put copies the Service with the addresses and ports that it has, or else with those that it can get. Existing is
// the copy that was found to be its own, or nil.
func put(ctx context.Context, s *engine.Session, original, existing *corev1.Service) (*corev1.Service, error) {
	if err := s.Policy.CheckService(original); err != nil {
		return nil, err
	}
	if _, err := s.SuperNamespace(ctx, original.Namespace); err != nil {
		return nil, err
	}
	want, granted := toSuper(s.Settings, original), &corev1.ServiceSpec{}
	if err := prepareLoadBalancer(ctx, s, original, existing, want); err != nil {
		return nil, err
	}
	if err := checkEndpoints(s, existing, want); err != nil {
		return nil, err
	}
	markCounted(s.Quota(), existing, want)
	if existing != nil {
		if granted = &existing.Spec; granted.ClusterIP != want.Spec.ClusterIP {
			TakeAddresses(&want.Spec, granted)
		}
	}
	for attempt := 0; ; attempt++ {
		copied, err := putRetrying(ctx, s, want, existing, fill)
		switch addresses, ports := unavailable(err); {
		case attempt == 2 || !addresses && !ports:
			return copied, err
		case addresses:
			TakeAddresses(&want.Spec, granted)
		default:
			takeNodePorts(&want.Spec, granted)
		}
	}
}

// putRetrying is Put with retries while an address or port is in use, because a server reports a Service's deletion before
// it releases them. It stops if the copy is no longer the existing one, because the webhook may be changing it.
func putRetrying(ctx context.Context, s *engine.Session, want, existing *corev1.Service, fill func(existing, want *corev1.Service)) (copied *corev1.Service, err error) {
	services := resources.Services.In(s.Super)
	err = retry.OnError(releaseBackoff, inUse, func() error {
		now, ok := services.Get(want.Namespace, want.Name)
		if ok != (existing != nil) || ok && now.ResourceVersion != existing.ResourceVersion {
			return apierrors.NewConflict(resources.Services.GroupResource(), want.Name, errors.New("the copy has changed"))
		}
		copied, err = services.Put(ctx, want.DeepCopy(), fill)
		return err
	})
	return copied, err
}
