package sleep

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/async"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/scope"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/health"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/waker"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

const (
	// workPoll is how often a tenant that nobody uses is asked whether it still has work.
	workPoll = 15 * time.Second
	// serverStart is less than an API server takes from its start to its first request.
	serverStart = 3 * time.Second
)

// PollWaker wakes a tenant that a user wants, and puts one to sleep that has long been unused and has no work to
// finish. It only changes the annotation, which Decide acts on in the next reconcile. The calls also keep the tenant
// registered with the waker.
func (r Reconciler) PollWaker(ctx context.Context, s *scope.Scope) error {
	want, err := r.registration(ctx, s)
	if want == nil || err != nil {
		return err
	}
	ip := s.Waker.Status.PodIP
	ask := func(ctx context.Context, wait time.Duration) (waker.State, error) {
		return r.Waker.Call(ctx, ip, waker.Request{Tenant: want.tenant, Wait: min(wait, waker.MaxWait)})
	}
	next := ""
	if mayFallAsleep(s) {
		next, err = "idle", r.awaitIdleness(ctx, s, want.id, ask)
		if s.ControlPlane.Spec.Sleep.KeepPods {
			next = keys.KeepPods
		}
	} else {
		err = r.Tasks.Do(s.Key(), pollTask, want.id, func(ctx context.Context) error {
			if state, err := ask(ctx, waker.MaxWait); err != nil || state.Wanted {
				return err
			}
			return async.ErrPending
		})
	}
	if errors.Is(err, async.ErrPending) {
		return nil
	}
	if err != nil {
		s.Pending = health.Worse(s.Pending, health.FromError(err))
		return nil
	}
	if err = r.SetAnnotation(ctx, s, keys.Asleep, next); err == nil {
		r.Tasks.Forget(s.Key(), pollTask)
	}
	return err
}

func mayFallAsleep(s *scope.Scope) bool {
	return s.ControlPlane.Spec.Sleep != nil && !s.WantsSleep() && !s.Asleep() && s.Admin.Cert != nil && s.Settled() && !s.Restoring() &&
		!s.ControlPlane.Status.Rotation.Active()
}

// awaitIdleness returns nil once the tenant is to fall asleep.
func (r Reconciler) awaitIdleness(ctx context.Context, s *scope.Scope, id string, ask func(context.Context, time.Duration) (waker.State, error)) error {
	started, err := r.serversStarted(ctx, s)
	if err != nil {
		return err
	}
	limit := time.Duration(s.ControlPlane.Spec.Sleep.AfterIdleSeconds) * time.Second
	keepPods, nc := s.ControlPlane.Spec.Sleep.KeepPods, s.NestedCluster.DeepCopy()
	began, wait := time.Now(), limit
	return r.InTenant(s, pollTask, fmt.Sprintln(id, limit, keepPods), func(ctx context.Context, tenant client.Client) error {
		state, err := ask(ctx, wait)
		if err != nil {
			return err
		}
		// A pod that calls the API server, or holds a watch or a lease, would wake it again.
		if keepPods {
			state.Idle = state.IdleWithPods
		}
		// A tenant that has just come up gets the whole time.
		if idle := min(knownIdle(state, time.Since(started)), time.Since(began)); idle < limit {
			wait = max(limit-idle, 100*time.Millisecond)
			return async.ErrPending
		}
		busy, err := HasUnfinishedWork(ctx, tenant)
		if err == nil && !busy && keepPods {
			busy, err = r.needsControlPlane(ctx, tenant, nc, limit)
		}
		if err != nil || !busy {
			return err
		}
		wait = workPoll
		return async.ErrPending
	})
}

// knownIdle distrusts a waker that is younger than the API server, for as long as a stream that it never heard of could count as use.
func knownIdle(state waker.State, serverAge time.Duration) time.Duration {
	if state.Watched < min(serverAge-serverStart, waker.MaxStream) {
		return 0
	}
	return state.Idle
}

// serversStarted returns when the oldest running API server started, or the present if none runs.
func (r Reconciler) serversStarted(ctx context.Context, s *scope.Scope) (time.Time, error) {
	pods := &corev1.PodList{}
	err := r.Client.List(ctx, pods, client.InNamespace(s.Tenant.Namespace), client.MatchingLabels(s.Tenant.Selector(names.APIServer)))
	oldest := s.Now
	for _, pod := range pods.Items {
		for _, container := range pod.Status.ContainerStatuses {
			if running := container.State.Running; container.Name == names.APIServer && running != nil && running.StartedAt.Time.Before(oldest) {
				oldest = running.StartedAt.Time
			}
		}
	}
	return oldest, err
}
