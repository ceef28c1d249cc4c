package controllers

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/cluster-api/util/secret"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/ssa"
)

func (r *controlPlaneReconciler) ensureServices(ctx context.Context, s *scope) error {
	s.internal = s.tenant.InternalService()
	usersErr, internalErr := r.ensureUsersService(ctx, s), r.restoreInternalAddress(ctx, s)
	if internalErr == nil {
		internalErr = r.Apply(ctx, s.cp, s.internal)
	}
	return errors.Join(r.keepService(ctx, s, s.users, usersErr), r.keepService(ctx, s, s.internal, internalErr))
}

// keepService goes on with the Service that exists when writing it has failed, as later phases need only its addresses.
func (r *controlPlaneReconciler) keepService(ctx context.Context, s *scope, service *corev1.Service, failure error) error {
	if failure == nil {
		return nil
	}
	live, err := r.Find(ctx, s.cp, service)
	if err != nil || live == nil {
		return failure
	}
	*service = *live.(*corev1.Service)
	s.addError(failure)
	return nil
}

// ensureUsersService outlasts an exposure that the super cluster refuses, such as a node port that is taken.
func (r *controlPlaneReconciler) ensureUsersService(ctx context.Context, s *scope) error {
	plain := s.tenant.UsersService()
	if s.wakerInFront {
		plain.Spec.Selector = s.tenant.Selector(names.Waker)
	}
	s.users = plain.DeepCopy()
	workload.Expose(s.users, s.cp.Spec.Expose)
	err := r.Apply(ctx, s.cp, s.users)
	if refused := apierrors.IsInvalid(err) || apierrors.IsForbidden(err); !refused {
		return err
	}
	s.serviceErr, s.users = err, plain
	found, err := r.Find(ctx, s.cp, plain)
	if err != nil || found == nil {
		return cmp.Or(err, r.Apply(ctx, s.cp, s.users))
	}
	if s.users = found.(*corev1.Service).DeepCopy(); maps.Equal(s.users.Spec.Selector, plain.Spec.Selector) {
		return nil
	}
	s.users.Spec.Selector = plain.Spec.Selector
	return r.Client.Patch(ctx, s.users, client.MergeFrom(found), ssa.FieldManager)
}

// restoreInternalAddress brings a deleted internal Service back at its old address, if that is still free. The tenant's
// running pods have it in their environment.
func (r *controlPlaneReconciler) restoreInternalAddress(ctx context.Context, s *scope) error {
	kubeconfig := &corev1.Secret{}
	if err := r.Client.Get(ctx, s.secretKey(secret.Kubeconfig), kubeconfig); err != nil {
		return client.IgnoreNotFound(err)
	}
	addresses := kubeconfig.Annotations[keys.InternalAddress]
	if live, err := r.Find(ctx, s.cp, s.internal); err != nil || live != nil || addresses == "" {
		return err
	}
	service := s.internal.DeepCopy()
	service.Spec.ClusterIPs = strings.Split(addresses, ",")
	service.Spec.ClusterIP = service.Spec.ClusterIPs[0]
	if err := controllerutil.SetControllerReference(s.cp, service, r.Client.Scheme()); err != nil {
		return err
	}
	if err := r.Client.Create(ctx, service, ssa.FieldManager); !apierrors.IsInvalid(err) {
		return err
	}
	return nil
}

// apiServerHosts returns every name and address under which the API server is reached.
func (s *scope) apiServerHosts() []string {
	hosts := []string{
		"localhost", "127.0.0.1", s.cp.Spec.ControlPlaneEndpoint.Host,
		"kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc." + s.domain(),
	}
	for _, service := range []*corev1.Service{s.users, s.internal} {
		own := []string{service.Name, service.Name + "." + service.Namespace, names.Host(service.Name, service.Namespace)}
		hosts = slices.Concat(hosts, own, service.Spec.ClusterIPs)
	}
	return append(hosts, s.exposedHosts()...)
}
