package sleep

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/cluster-api/util/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/async"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/scope"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/health"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/ssa"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/targetcluster"
)

const (
	wakeTimeTask = "wake-time"
	// wakeLead is how long before something is due its tenant wakes.
	wakeLead = time.Minute
	// minSleep is the shortest sleep for which a control plane stops by itself.
	minSleep = time.Minute
)

// SleepKeepingPods puts to sleep a tenant whose pods are to run on. Its API server first has to tell when it is next needed.
func (r Reconciler) SleepKeepingPods(ctx context.Context, s *scope.Scope) error {
	if s.Asleep() || !s.WantsPodsKept() || !canFallAsleep(s) {
		r.Tasks.Forget(s.Key(), wakeTimeTask)
		return nil
	}
	if s.ControlPlane.Status.Rotation.Active() {
		return r.refuse(ctx, s, "Its pods need the keys that are being rotated")
	}
	remote, err := r.hasRemotePods(ctx, s.NestedCluster)
	if err != nil {
		return err
	}
	if remote {
		return r.refuse(ctx, s, "Its pods in targets could not wake it")
	}
	cp, nc := &v1alpha1.NestedControlPlane{ObjectMeta: s.ObjectMeta(s.ControlPlane.Name)}, s.NestedCluster.DeepCopy()
	err = r.InTenant(s, wakeTimeTask, "", func(ctx context.Context, tenant client.Client) error {
		if err := r.awaitSyncer(ctx, nc); err != nil {
			return err
		}
		wakeAt, err := r.wakeTime(ctx, tenant, nc)
		if err != nil {
			return err
		}
		patch, err := json.Marshal(map[string]map[string]metav1.Time{"status": {"wakeAt": metav1.NewTime(wakeAt)}})
		return errors.Join(err, r.Client.Status().Patch(ctx, cp, client.RawPatch(types.MergePatchType, patch), ssa.FieldManager))
	})
	if err != nil {
		if !errors.Is(err, async.ErrPending) {
			s.Pending = health.Worse(s.Pending, health.FromError(err))
		}
		return nil
	}
	if isDue(s) {
		return r.refuse(ctx, s, "A CronJob or a token's renewal is due within a minute")
	}
	// If the control plane was read before the task wrote its time, this conflicts.
	s.ControlPlane.Status.AsleepSince, s.ControlPlane.Status.KeepsPods = s.Timestamp(), true
	if err := r.SaveStatus(ctx, s); err != nil {
		return err
	}
	r.Tasks.Forget(s.Key(), wakeTimeTask)
	r.Events.Eventf(s.ControlPlane, nil, corev1.EventTypeNormal, v1alpha1.AsleepReason, "Sleep", "The control plane is falling asleep, and the tenant's pods run on")
	return nil
}

// awaitSyncer fails while the syncer has not caught up with the tenant, as just after a wake. It would have the tenant woken
// again. The NestedCluster may be nil.
func (r Reconciler) awaitSyncer(ctx context.Context, nc *infrav1.NestedCluster) error {
	if nc == nil {
		return nil
	}
	if err := r.Client.Get(ctx, client.ObjectKeyFromObject(nc), nc); err != nil || !conditions.IsFalse(nc, infrav1.ReadyCondition) {
		return err
	}
	return health.Wait(v1alpha1.StartingReason, "The control plane falls asleep when its NestedCluster is Ready")
}

func isDue(s *scope.Scope) bool {
	wakeAt := s.ControlPlane.Status.WakeAt
	return !wakeAt.IsZero() && !wakeAt.After(s.Now)
}

// neededByPods returns why a tenant that sleeps with its pods running has to wake, or "".
func neededByPods(s *scope.Scope) string {
	status := &s.ControlPlane.Status
	if !status.KeepsPods || !s.WantsPodsKept() {
		return ""
	}
	if isDue(s) {
		return "a CronJob or a token's renewal is due"
	}
	s.RecheckAt(status.WakeAt.Time)
	if s.NestedCluster == nil || s.NestedCluster.Status.Sleep == nil || !s.NestedCluster.Status.Sleep.Since.Equal(&status.AsleepSince) {
		return ""
	}
	return s.NestedCluster.Status.Sleep.WakeReason
}

// wakeTime returns when a tenant that fell asleep now would have to wake, or the zero time. The NestedCluster may be nil.
func (r Reconciler) wakeTime(ctx context.Context, tenant client.Reader, nc *infrav1.NestedCluster) (time.Time, error) {
	now := r.Clock.Now()
	due, err := nextCronJob(ctx, tenant, now)
	if err == nil && nc != nil && nc.Spec.TenantID != "" {
		var renewal time.Time
		renewal, err = nextRenewal(ctx, r.Live, nc.Spec.TenantID, now)
		due = earlier(due, renewal)
	}
	if err != nil {
		return time.Time{}, fmt.Errorf("finding out when the tenant has to wake: %w", err)
	}
	if due.IsZero() {
		return due, nil
	}
	return due.Add(-wakeLead), nil
}

// needsControlPlane reports whether a sleep that keeps the tenant's pods would end at once, or harm them. Its pods must have
// been steady for the quiet time.
func (r Reconciler) needsControlPlane(ctx context.Context, tenant client.Reader, nc *infrav1.NestedCluster, quiet time.Duration) (bool, error) {
	if nc != nil {
		if err := r.Client.Get(ctx, client.ObjectKeyFromObject(nc), nc); err != nil || !conditions.IsTrue(nc, infrav1.ReadyCondition) {
			return true, err
		}
	}
	if remote, err := r.hasRemotePods(ctx, nc); err != nil || remote {
		return true, err
	}
	if changing, err := hasChangingPods(ctx, tenant, r.Clock.Now().Add(-quiet)); err != nil || changing {
		return true, err
	}
	wakeAt, err := r.wakeTime(ctx, tenant, nc)
	return !wakeAt.IsZero() && wakeAt.Before(r.Clock.Now().Add(minSleep)), err
}

// hasRemotePods reports whether the tenant has pods in targets, which neither the waker nor the syncer serves during a sleep.
func (r Reconciler) hasRemotePods(ctx context.Context, nc *infrav1.NestedCluster) (bool, error) {
	if nc == nil || nc.Spec.TenantID == "" {
		return false, nil
	}
	var peers corev1.ConfigMap
	err := r.Client.Get(ctx, targetcluster.PeerAddressesKey(mapping.Tenant{Name: nc.Name, ID: nc.Spec.TenantID}), &peers)
	return len(targetcluster.PeerAddresses(peers.Data).PodsOutside("")) > 0, client.IgnoreNotFound(err)
}
