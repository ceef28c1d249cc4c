package controllers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/async"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/backup"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/lookup"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/taskpod"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/health"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/waker"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/pki"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
)

const wakerTask = "waker"

// workPoll is how often a tenant that nobody uses is asked whether its Jobs have ended.
const workPoll = 15 * time.Second

func (s *scope) wantsSleep() bool { return metav1.HasAnnotation(s.cp.ObjectMeta, keys.Asleep) }

func (s *scope) asleep() bool { return !s.cp.Status.AsleepSince.IsZero() }

// stopped reports whether the API server and its clients are to have no pod.
func (s *scope) stopped() bool {
	phase := s.cp.Status.Restore.Phase
	return s.asleep() || phase == v1alpha1.Stopping || phase == v1alpha1.Replacing
}

func (s *scope) needsWaker() bool { return s.cp.Spec.Sleep != nil || s.wantsSleep() || s.wakerInFront }

// decideSleep follows the annotation, and says whom the users' Service selects. A tenant falls asleep only when a waker
// is there to answer for it.
func (r *controlPlaneReconciler) decideSleep(ctx context.Context, s *scope) error {
	pods, users := &corev1.PodList{}, s.tenant.UsersService()
	if err := r.Client.List(ctx, pods, client.InNamespace(s.tenant.Namespace), client.MatchingLabels(s.tenant.Selector(names.Waker))); err != nil {
		return err
	}
	slices.SortFunc(pods.Items, func(a, b corev1.Pod) int { return b.CreationTimestamp.Compare(a.CreationTimestamp.Time) })
	if i := slices.IndexFunc(pods.Items, func(pod corev1.Pod) bool { return podspec.Ready(&pod) }); i >= 0 {
		s.waker = &pods.Items[i]
	} else if s.wantsSleep() || s.cp.Spec.Sleep != nil {
		problem := health.Problem{Reason: v1alpha1.StartingReason, Message: "Waiting for the Deployment " + s.tenant.Name(names.Waker) + " to have a ready pod"}
		for i := range pods.Items {
			problem = health.Worse(problem, health.ExplainAgentPod(&pods.Items[i]))
		}
		s.pending = health.Worse(s.pending, problem)
	}
	if s.wantsSleep() && s.cp.Spec.Etcd.Storage.Ephemeral {
		r.Events.Eventf(s.cp, nil, corev1.EventTypeWarning, "CannotSleep", "Sleep", "An etcd with no disk would lose its data")
		if err := r.setOwnAnnotation(ctx, s, keys.Asleep, ""); err != nil {
			return err
		}
	}
	switch status := &s.cp.Status; {
	case s.asleep() && !s.wantsSleep():
		status.AsleepSince, status.ResumedAt = metav1.Time{}, s.Timestamp()
		r.Events.Eventf(s.cp, nil, corev1.EventTypeNormal, "Waking", "Wake", "The tenant is waking up")
	case !s.asleep() && s.wantsSleep() && s.waker != nil && s.initialized() && !s.restoring():
		status.AsleepSince = s.Timestamp()
		r.Events.Eventf(s.cp, nil, corev1.EventTypeNormal, v1alpha1.AsleepReason, "Sleep", "The tenant is falling asleep")
	}
	if err := r.Client.Get(ctx, client.ObjectKeyFromObject(users), users); client.IgnoreNotFound(err) != nil {
		return err
	}
	s.wakerInFront = s.asleep() || (users.Spec.Selector[keys.Component] == names.Waker && !s.serving())
	return r.saveStatus(ctx, s)
}

func (r *controlPlaneReconciler) ensureWaker(ctx context.Context, s *scope) error {
	service := s.tenant.WakerService()
	if !s.needsWaker() {
		r.controlPlaneTasks.Forget(s.key(), wakerTask)
		return errors.Join(
			r.Remove(ctx, s.cp, &appsv1.Deployment{ObjectMeta: s.ownObject(s.tenant.Name(names.Waker))}),
			r.Remove(ctx, s.cp, service),
			r.Remove(ctx, s.cp, &corev1.Secret{ObjectMeta: s.ownObject(s.tenant.CertificatesName(names.Waker))}),
		)
	}
	agent, err := taskpod.Agent(ctx, r.Base, s.cp.Namespace, s.cp.Spec.Settings)
	if err != nil {
		return err
	}
	deployment, err := agent.Waker(s.tenant, s.internalAddress(), s.certificateHashes[names.Waker])
	if err != nil {
		return err
	}
	return errors.Join(r.Apply(ctx, s.cp, service), r.Apply(ctx, s.cp, deployment))
}

// askWaker wakes a tenant that a user wants, and puts one to sleep that has long been unused and has no work to
// finish. The change of the annotation is an event, on which the rest follows.
func (r *controlPlaneReconciler) askWaker(ctx context.Context, s *scope) error {
	watching := s.cp.Spec.Sleep != nil && !s.wantsSleep() && s.inEffect() && !s.restoring() && !s.cp.Status.Rotation.Active()
	if s.waker == nil || (!s.asleep() && !watching) {
		r.controlPlaneTasks.Forget(s.key(), wakerTask)
		return nil
	}
	config, err := pki.Mutual(s.admin, s.roots.cluster.Cert)
	if err != nil {
		return err
	}
	pod, path, limit, next := s.waker, waker.WantedPath, time.Duration(0), ""
	if watching {
		path, limit, next = waker.StatePath, time.Duration(s.cp.Spec.Sleep.AfterIdleSeconds)*time.Second, "idle"
	}
	id := fmt.Sprint(pod.UID, limit, s.cp.Status.AsleepSince.Unix(), s.certificateHashes[names.Waker])
	wait := limit // A tenant that has just come up gets the whole time.
	err = r.inTenant(s, wakerTask, id, func(ctx context.Context, tenant client.Client) error {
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
		if busy, err := hasUnfinishedWork(ctx, tenant); err != nil || !busy {
			return err
		}
		wait = workPoll
		return async.ErrPending
	})
	if errors.Is(err, async.ErrPending) {
		return nil
	}
	if err != nil {
		s.pending = health.Worse(s.pending, health.FromError(err))
		return nil
	}
	if err = r.setOwnAnnotation(ctx, s, keys.Asleep, next); err == nil {
		r.controlPlaneTasks.Forget(s.key(), wakerTask)
	}
	return err
}

// wakerBundle serves under every name of the API server's.
func (s *scope) wakerBundle() bundle {
	hosts := append(s.apiServerHosts(), s.tenant.Host(names.Waker))
	return bundle{
		copies: map[string][]byte{workload.CAFile: s.roots.cluster.Cert},
		leaves: []issued{{file: workload.Own, by: s.roots.cluster, chain: s.roots.bridge, leaf: pki.Leaf{Name: "waker", Hosts: hosts}}},
	}
}

// findBackups finds out whether a backup is in progress, for which etcd runs while the tenant sleeps.
func (r *controlPlaneReconciler) findBackups(ctx context.Context, s *scope) error {
	backups, err := backup.List(ctx, r.Client, client.ObjectKeyFromObject(s.cluster), lookup.TenantID(s.nestedCluster))
	s.backingUp = backup.InProgress(backups)
	return err
}
