// Package sleep stops a tenant that nobody uses, and starts it on the next request. Meanwhile the waker
// answers in place of the API server.
package sleep

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/backup"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/phase"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/scope"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/lookup"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/waker"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/ssa"
)

// Reconciler puts tenants to sleep and wakes them.
type Reconciler struct {
	phase.Clients
	Ports *Ports
	Waker waker.Client
}

// Decide follows the asleep annotation. A tenant falls asleep only when the waker is there to answer for it.
func (r Reconciler) Decide(ctx context.Context, s *scope.Scope) error {
	routes, err := r.wakerSlices(ctx, s.ControlPlane)
	if err != nil {
		return err
	}
	s.WakerInFront = s.Asleep() || waitsForServer(s, routes, s.Tenant.Name(names.APIServer))
	if err := r.register(ctx, s); err != nil {
		return err
	}
	if s.WantsSleep() && s.ControlPlane.Spec.Etcd.Storage.Ephemeral {
		if err := r.refuse(ctx, s, "An etcd with no disk would lose its data"); err != nil {
			return err
		}
	}
	why := ""
	if reason := neededByPods(s); reason != "" {
		if err := r.SetAnnotation(ctx, s, keys.Asleep, ""); err != nil {
			return err
		}
		why = ", as " + reason
	}
	status := &s.ControlPlane.Status
	switch {
	case s.Asleep() && !s.WantsSleep():
		// The syncer takes a pod that is older than this time, and has lost its copy, to have been stopped by sleep.
		if !status.KeepsPods {
			status.ResumedAt = s.Timestamp()
		}
		status.AsleepSince = metav1.Time{}
		r.Events.Eventf(s.ControlPlane, nil, corev1.EventTypeNormal, "Waking", "Wake", "The tenant is waking up%s", why)
	case !s.Asleep() && s.WantsSleep() && !s.WantsPodsKept() && canFallAsleep(s):
		status.AsleepSince = s.Timestamp()
		r.Events.Eventf(s.ControlPlane, nil, corev1.EventTypeNormal, v1alpha1.AsleepReason, "Sleep", "The tenant is falling asleep")
	}
	if !s.WantsPodsKept() {
		status.KeepsPods, status.WakeAt = false, metav1.Time{}
	}
	return r.SaveStatus(ctx, s)
}

func canFallAsleep(s *scope.Scope) bool {
	return s.WakerHash != "" && s.Initialized() && !s.Restoring()
}

// refuse takes back a request to sleep.
func (r Reconciler) refuse(ctx context.Context, s *scope.Scope, why string) error {
	r.Events.Eventf(s.ControlPlane, nil, corev1.EventTypeWarning, "CannotSleep", "Sleep", "%s", why)
	return r.SetAnnotation(ctx, s, keys.Asleep, "")
}

// FindBackups finds out whether a backup is in progress, for which etcd runs while the tenant sleeps.
func (r Reconciler) FindBackups(ctx context.Context, s *scope.Scope) error {
	backups, err := backup.List(ctx, r.Client, client.ObjectKeyFromObject(s.Cluster), lookup.TenantID(s.NestedCluster))
	s.BackingUp = backup.InProgress(backups)
	return err
}

// ResumeComponents wakes a tenant whose components cannot be brought up to date, as they were when it fell asleep.
func (r Reconciler) ResumeComponents(ctx context.Context, s *scope.Scope) error {
	if s.Stopped() || !s.KeepsItsData() {
		return nil
	}
	for _, k := range s.WantedKinds() {
		live := s.Components[k.Name]
		if live == nil || !live.CommonSpec().Stopped || (k.After == names.APIServer && !s.Serving()) {
			continue
		}
		resumed := live.DeepCopyObject().(v1alpha1.Component)
		resumed.CommonSpec().Stopped = false
		if err := r.Client.Patch(ctx, resumed, client.MergeFrom(live), ssa.FieldManager); err != nil {
			return err
		}
		s.Components[k.Name] = resumed
	}
	return nil
}
