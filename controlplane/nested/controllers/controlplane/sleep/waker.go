package sleep

import (
	"context"
	"errors"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/async"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/scope"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/taskpod"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/health"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/waker"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/pki"
)

const wakerTask = "waker"

// workPoll is how often a tenant that nobody uses is asked whether its Jobs have ended.
const workPoll = 15 * time.Second

// EnsureWaker applies the waker, or removes it when it is not needed.
func (r Reconciler) EnsureWaker(ctx context.Context, s *scope.Scope) error {
	service := s.Tenant.WakerService()
	if !s.NeedsWaker() {
		r.Tasks.Forget(s.Key(), wakerTask)
		return errors.Join(
			r.Remove(ctx, s.ControlPlane, &appsv1.Deployment{ObjectMeta: s.ObjectMeta(s.Tenant.Name(names.Waker))}),
			r.Remove(ctx, s.ControlPlane, service),
			r.Remove(ctx, s.ControlPlane, &corev1.Secret{ObjectMeta: s.ObjectMeta(s.Tenant.CertificatesName(names.Waker))}),
		)
	}
	agent, err := taskpod.Agent(ctx, r.Base, s.ControlPlane.Namespace, s.ControlPlane.Spec.Settings)
	if err != nil {
		return err
	}
	deployment, err := agent.Waker(s.Tenant, s.InternalAddress(), s.CertificateHashes[names.Waker])
	if err != nil {
		return err
	}
	return errors.Join(r.Apply(ctx, s.ControlPlane, service), r.Apply(ctx, s.ControlPlane, deployment))
}

// PollWaker wakes a tenant that a user wants, and puts one to sleep that has long been unused and has no work to
// finish. It only changes the annotation, which Decide acts on in the next reconcile.
func (r Reconciler) PollWaker(ctx context.Context, s *scope.Scope) error {
	watching := s.ControlPlane.Spec.Sleep != nil && !s.WantsSleep() && s.Settled() && !s.Restoring() && !s.ControlPlane.Status.Rotation.Active()
	if s.Waker == nil || (!s.Asleep() && !watching) {
		r.Tasks.Forget(s.Key(), wakerTask)
		return nil
	}
	config, err := pki.Mutual(s.Admin, s.Roots.ClusterCA.Cert)
	if err != nil {
		return err
	}
	pod, path, limit, next := s.Waker, waker.WantedPath, time.Duration(0), ""
	if watching {
		path, limit, next = waker.StatePath, time.Duration(s.ControlPlane.Spec.Sleep.AfterIdleSeconds)*time.Second, "idle"
	}
	id := fmt.Sprint(pod.UID, limit, s.ControlPlane.Status.AsleepSince.Unix(), s.CertificateHashes[names.Waker])
	wait := limit // A tenant that has just come up gets the whole time.
	err = r.InTenant(s, wakerTask, id, func(ctx context.Context, tenant client.Client) error {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(wait):
		}
		wait = 0
		state, err := taskpod.Ask[waker.State](ctx, config, pod, path)
		if err != nil || (!watching && state.Wanted) {
			return err
		}
		if !watching || state.Idle < limit {
			wait = max(limit-state.Idle, 100*time.Millisecond)
			return async.ErrPending
		}
		if busy, err := HasUnfinishedWork(ctx, tenant); err != nil || !busy {
			return err
		}
		wait = workPoll
		return async.ErrPending
	})
	if errors.Is(err, async.ErrPending) {
		return nil
	}
	if err != nil {
		s.Pending = health.Worse(s.Pending, health.FromError(err))
		return nil
	}
	if err = r.SetAnnotation(ctx, s, keys.Asleep, next); err == nil {
		r.Tasks.Forget(s.Key(), wakerTask)
	}
	return err
}
