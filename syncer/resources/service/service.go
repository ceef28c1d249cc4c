// Package service gives a tenant's Services the super cluster's addresses.
//
// A [Webhook] in the tenant reserves each address below before the Service is stored, and the reconciler then adopts
// the reservation. A Service that got past the webhook with an address that it cannot have is repaired.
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
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/multicluster/peeraddresses"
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
			s.Sessions().Enqueue(resources.Services.Key(c.Last.Annotations[keys.Namespace], c.Last.Name))
			recountEndpoints(s)
		}),
		resources.Pods.WatchSuper(func(s *engine.Session, c engine.Change[*corev1.Pod]) {
			if c.Added || !c.Gone && !maps.Equal(c.Old.Labels, c.Now.Labels) {
				recountEndpoints(s)
			}
		}),
		peeraddresses.OnChange(func(s *engine.Session) { s.Enqueue(API) }),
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
	// The tenant's DNS answers for an ExternalName. Below, it would only let an ingress reach a neighbour.
	wanted := exists && original.Spec.Type != corev1.ServiceTypeExternalName

	below, ok := resources.Services.In(s.Super).Get(s.Namespace(key.Namespace), key.Name)
	if ok {
		if _, _, ours := s.Original(below); !ours {
			return nil
		}
		if wait, err := awaitRequest(ctx, s, original, below); wait > 0 || err != nil {
			s.EnqueueAfter(key, max(wait, time.Second))
			return err
		}
		if !wanted || !belongsTo(below, original) {
			return DeleteCopy(ctx, s, below)
		}
	} else if wanted && original.DeletionTimestamp != nil {
		return nil
	}
	if !wanted {
		return nil
	}
	existing := below
	below, err := put(ctx, s, original, existing)
	if engine.Refused(err) && existing != nil {
		failure := keepClosed(ctx, s, stored, existing)
		return errors.Join(resources.Services.Report(ctx, s, stored, err), failure)
	}
	if err != nil {
		return resources.Services.Report(ctx, s, stored, err)
	}
	reportUnserved(ctx, s, stored, below)
	if stored != original || !sameAllocation(&stored.Spec, &below.Spec) {
		granted := original.Spec.DeepCopy()
		TakeAddresses(granted, &below.Spec)
		takeNodePorts(granted, &below.Spec)
		return resources.Services.Report(ctx, s, stored, repair(ctx, s, stored, granted))
	}
	return copyStatus(ctx, s, stored, below)
}

func copyStatus(ctx context.Context, s *engine.Session, stored, below *corev1.Service) error {
	changed := stored.DeepCopy()
	if resources.ClaimLoadBalancer(&changed.ObjectMeta, len(below.Status.LoadBalancer.Ingress) > 0) {
		changed.Status.LoadBalancer = below.Status.LoadBalancer
	}
	if equality.Semantic.DeepEqual(changed, stored) {
		return nil
	}
	_, err := resources.Services.In(s.Tenant).Patch(ctx, stored, changed, "status")
	return err
}

// awaitRequest returns how long to leave a copy alone because the request that it was reserved for may yet be stored.
func awaitRequest(ctx context.Context, s *engine.Session, original, below *corev1.Service) (time.Duration, error) {
	wait := hold(below, time.Now())
	switch {
	case wait <= 0, original != nil && sameAllocation(&original.Spec, &below.Spec), original == nil && !unclaimed(below):
		return 0, nil
	case original == nil || !unclaimed(below):
		return wait, nil
	}
	// Either the cache shows a deleted predecessor, or this reservation lost a race for the name.
	current, exists, err := resources.Services.In(s.Tenant).Fetch(ctx, original.Namespace, original.Name)
	if exists && current.UID == original.UID {
		return 0, nil
	}
	return wait, err
}

func belongsTo(below, original *corev1.Service) bool {
	if unclaimed(below) {
		return slices.Equal(below.Spec.ClusterIPs, original.Spec.ClusterIPs)
	}
	return translate.IsCopy(below, original) && Headless(&below.Spec) == Headless(&original.Spec)
}

// DeleteCopy deletes a copy, unless the webhook has just changed it.
func DeleteCopy(ctx context.Context, s *engine.Session, below *corev1.Service) error {
	if below.DeletionTimestamp != nil {
		return nil
	}
	return resources.Services.In(s.Super).Delete(ctx, below, client.Preconditions{ResourceVersion: &below.ResourceVersion})
}

// put sends the Service down with the addresses and ports that it has, or else with those that it can get. Existing is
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
		below, err := insist(ctx, s, want, existing, fill)
		switch addresses, ports := unavailable(err); {
		case attempt == 2 || !addresses && !ports:
			return below, err
		case addresses:
			TakeAddresses(&want.Spec, granted)
		default:
			takeNodePorts(&want.Spec, granted)
		}
	}
}

// insist is Put with patience for an address or port that is in use: a server reports a Service's deletion before it
// releases what that held. It stops if the copy is no longer the existing one, as the webhook may be at work on it.
func insist(ctx context.Context, s *engine.Session, want, existing *corev1.Service, fill func(existing, want *corev1.Service)) (below *corev1.Service, err error) {
	services := resources.Services.In(s.Super)
	err = retry.OnError(racing, inUse, func() error {
		now, ok := services.Get(want.Namespace, want.Name)
		if ok != (existing != nil) || ok && now.ResourceVersion != existing.ResourceVersion {
			return apierrors.NewConflict(resources.Services.GroupResource(), want.Name, errors.New("the copy has changed"))
		}
		below, err = services.Put(ctx, want.DeepCopy(), fill)
		return err
	})
	return below, err
}
