// Package service maintains the API server's two Services: one for users, and one for the tenant's own pods.
package service

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/phase"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/scope"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/ssa"
)

// Reconciler applies the Services.
type Reconciler struct {
	phase.Clients
}

// Reconcile applies both Services, and adds them to the scope.
func (r Reconciler) Reconcile(ctx context.Context, s *scope.Scope) error {
	s.InternalService = s.Tenant.InternalService()
	s.InternalService.Spec.PublishNotReadyAddresses = routesEarly(s)
	usersErr, internalErr := r.ensureUsersService(ctx, s), r.restoreInternalAddress(ctx, s)
	if internalErr == nil {
		internalErr = r.Apply(ctx, s.ControlPlane, s.InternalService)
	}
	return errors.Join(r.keepService(ctx, s, s.UsersService, usersErr), r.keepService(ctx, s, s.InternalService, internalErr))
}

// routesEarly reports whether the Services lead to a new tenant's only API server before it is ready. Every node then has
// the route by the time that the kubeconfig appears, and Cluster API and the syncer connect.
func routesEarly(s *scope.Scope) bool { return !s.Initialized() && s.Replicas() == 1 }

// keepService goes on with the Service that exists when writing it has failed, as later phases need only its addresses.
func (r Reconciler) keepService(ctx context.Context, s *scope.Scope, service *corev1.Service, failure error) error {
	if failure == nil {
		return nil
	}
	live, err := r.Find(ctx, s.ControlPlane, service)
	if err != nil || live == nil {
		return failure
	}
	*service = *live.(*corev1.Service)
	s.AddError(failure)
	return nil
}

// ensureUsersService falls back to a plain Service if the super cluster rejects the exposure, such as a node port that is taken.
func (r Reconciler) ensureUsersService(ctx context.Context, s *scope.Scope) error {
	plain := s.Tenant.UsersService()
	plain.Spec.PublishNotReadyAddresses = routesEarly(s)
	s.UsersService = plain.DeepCopy()
	workload.Expose(s.UsersService, s.ControlPlane.Spec.Expose)
	err := r.Apply(ctx, s.ControlPlane, s.UsersService)
	if refused := apierrors.IsInvalid(err) || apierrors.IsForbidden(err); !refused {
		return err
	}
	s.ServiceErr, s.UsersService = err, plain
	found, err := r.Find(ctx, s.ControlPlane, plain)
	if err != nil || found == nil {
		return cmp.Or(err, r.Apply(ctx, s.ControlPlane, s.UsersService))
	}
	if s.UsersService = found.(*corev1.Service).DeepCopy(); maps.Equal(s.UsersService.Spec.Selector, plain.Spec.Selector) {
		return nil
	}
	s.UsersService.Spec.Selector = plain.Spec.Selector
	return r.Client.Patch(ctx, s.UsersService, client.MergeFrom(found), ssa.FieldManager)
}

// restoreInternalAddress brings a deleted internal Service back at its old address, if that is still free. The tenant's
// running pods have it in their environment.
func (r Reconciler) restoreInternalAddress(ctx context.Context, s *scope.Scope) error {
	if s.NestedCluster == nil || !s.NestedCluster.Status.ControlPlane.IsSet() {
		return nil
	}
	if live, err := r.Find(ctx, s.ControlPlane, s.InternalService); err != nil || live != nil {
		return err
	}
	service := s.InternalService.DeepCopy()
	service.Spec.ClusterIPs = slices.Clone(s.NestedCluster.Status.ControlPlane.InternalAddresses)
	service.Spec.ClusterIP = service.Spec.ClusterIPs[0]
	if err := controllerutil.SetControllerReference(s.ControlPlane, service, r.Client.Scheme()); err != nil {
		return err
	}
	if err := r.Client.Create(ctx, service, ssa.FieldManager); !apierrors.IsInvalid(err) {
		return err
	}
	return nil
}
