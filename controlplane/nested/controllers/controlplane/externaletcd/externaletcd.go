// Package externaletcd adds a tenant to an etcd that the provider does not run, and removes it again.
package externaletcd

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/async"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/phase"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/scope"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/etcd"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/health"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

// Reconciler maintains the tenant's user and prefix.
type Reconciler struct {
	phase.Clients
}

// evictionDeadline is how long a deletion waits for an external etcd that does not answer.
const evictionDeadline = time.Minute

// Join gets the tenant its user and prefix in an external etcd.
func (r Reconciler) Join(ctx context.Context, s *scope.Scope) error {
	if s.ControlPlane.Spec.Etcd.External == nil {
		return nil
	}
	shared, version, err := r.connect(ctx, s)
	if err == nil {
		id := s.ExternalEtcdID(s.Roots.StorageKeys)
		s.ExternalEtcd, err = shared, r.Tasks.Do(s.Key(), "admit", version+id, func(ctx context.Context) error { return shared.AddTenant(ctx, id) })
	}
	if !errors.Is(err, async.ErrPending) {
		health.SetCondition(s.ControlPlane, v1alpha1.EtcdAvailableCondition, health.FromError(err))
	}
	switch {
	// A tenant that already has its user can run without a connection as etcd's root.
	case s.ExternalEtcd != nil && s.Components[names.APIServer] != nil:
		return nil
	case errors.Is(err, async.ErrPending):
		return health.Wait(v1alpha1.WaitingForComponentReason, "Waiting for the external etcd")
	}
	return err
}

// connect reads the Secret from the provider's namespace, as it gives power over every tenant in that etcd.
func (r Reconciler) connect(ctx context.Context, s *scope.Scope) (shared *etcd.External, version string, err error) {
	key, found := client.ObjectKey{Namespace: r.OwnNamespace, Name: s.ControlPlane.Spec.Etcd.External.SecretName}, &corev1.Secret{}
	if err = r.Get(ctx, key, found); err == nil {
		shared, err = etcd.ExternalFrom(found.Data, s.Now)
	}
	if err != nil {
		return nil, "", fmt.Errorf("spec.etcd.external: the Secret %s: %w", key, err)
	}
	return shared, found.ResourceVersion, nil
}

// Leave deletes what the tenant has in an external etcd, and reports whether there is no more to wait for.
func (r Reconciler) Leave(ctx context.Context, s *scope.Scope) bool {
	storage := &corev1.Secret{}
	if s.ControlPlane.Spec.Etcd.External == nil || s.Retains() || s.Recorded() || apierrors.IsNotFound(r.Get(ctx, s.SecretKey(names.StorageKey), storage)) {
		return true
	}
	id := s.ExternalEtcdID(storage.Data)
	shared, _, err := r.connect(ctx, s)
	if err == nil && storage.Data != nil {
		err = r.Tasks.Do(s.Key(), "evict", id, func(ctx context.Context) error { return shared.RemoveTenant(ctx, id) })
	}
	if err == nil || (shared != nil && s.Now.Sub(s.TeardownStart()) < evictionDeadline) {
		return err == nil && storage.Data != nil
	}
	ctrl.LoggerFrom(ctx).Error(err, "The tenant's keys stay in the external etcd", "id", id)
	r.Events.Eventf(s.ControlPlane, nil, corev1.EventTypeWarning, "DataLeft", "Delete", "The keys and the user of %s stay in the external etcd: %.600s", id, err.Error())
	return true
}
