package sleep

import (
	"context"
	"errors"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/scope"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

// Route leads the Services that need it to the waker. The API server's Services keep their selectors, so they lead to an
// API server again as soon as one is ready.
func (r Reconciler) Route(ctx context.Context, s *scope.Scope) error {
	existing, err := r.wakerSlices(ctx, s.ControlPlane)
	if err != nil {
		return err
	}
	var services []*corev1.Service
	if s.Asleep() || waitsForServer(s, existing, s.UsersService.Name) {
		services = append(services, s.UsersService)
	}
	if s.ControlPlane.Status.KeepsPods || (!s.Asleep() && waitsForServer(s, existing, s.InternalService.Name)) {
		services = append(services, s.InternalService)
	}
	var failures []error
	activity := s.Tenant.ActivityService()
	if s.ControlPlane.Spec.Sleep == nil {
		failures = append(failures, r.Remove(ctx, s.ControlPlane, activity))
	} else {
		failures, services = append(failures, r.Apply(ctx, s.ControlPlane, activity)), append(services, activity)
	}
	if s.Waker == nil || s.ControlPlane.Status.WakerPort == 0 {
		services = nil
	}
	for _, service := range services {
		for _, slice := range s.Tenant.WakerSlices(service, s.Waker, s.ControlPlane.Status.WakerPort) {
			existing = slices.DeleteFunc(existing, func(e discoveryv1.EndpointSlice) bool { return e.Name == slice.Name })
			failures = append(failures, r.Apply(ctx, s.ControlPlane, slice))
		}
	}
	for i := range existing {
		failures = append(failures, r.Remove(ctx, s.ControlPlane, &existing[i]))
	}
	return errors.Join(append(failures, r.removeOwnWaker(ctx, s))...)
}

// waitsForServer reports whether a Service leads to the waker, and has no API server to lead to yet.
func waitsForServer(s *scope.Scope, existing []discoveryv1.EndpointSlice, service string) bool {
	return !s.Serving() && slices.ContainsFunc(existing, func(e discoveryv1.EndpointSlice) bool { return e.Labels[discoveryv1.LabelServiceName] == service })
}

func (r Reconciler) wakerSlices(ctx context.Context, cp *v1alpha1.NestedControlPlane) ([]discoveryv1.EndpointSlice, error) {
	var list discoveryv1.EndpointSliceList
	err := r.Client.List(ctx, &list, client.InNamespace(cp.Namespace),
		client.MatchingLabels{keys.ControlPlane: names.Label(cp.Name), discoveryv1.LabelManagedBy: keys.WakerSliceManager})
	return list.Items, err
}

// DropStaleRoutes is for a control plane that is paused. It removes what leads to a waker's pod that has been replaced, as
// any pod may get that address next.
func (r Reconciler) DropStaleRoutes(ctx context.Context, cp *v1alpha1.NestedControlPlane) error {
	existing, err := r.wakerSlices(ctx, cp)
	if err != nil || len(existing) == 0 {
		return err
	}
	pod, _, err := r.findWaker(ctx)
	for i, slice := range existing {
		current := func(e discoveryv1.Endpoint) bool {
			return pod != nil && slices.Contains(pod.Status.PodIPs, corev1.PodIP{IP: e.Addresses[0]})
		}
		if err == nil && !slices.ContainsFunc(slice.Endpoints, current) {
			err = r.Remove(ctx, cp, &existing[i])
		}
	}
	return err
}

// removeOwnWaker removes the Deployment and the Service that v0.1 made for each tenant.
func (r Reconciler) removeOwnWaker(ctx context.Context, s *scope.Scope) error {
	meta := s.ObjectMeta(s.Tenant.Name(names.Waker))
	return errors.Join(r.Remove(ctx, s.ControlPlane, &appsv1.Deployment{ObjectMeta: meta}), r.Remove(ctx, s.ControlPlane, &corev1.Service{ObjectMeta: meta}))
}
