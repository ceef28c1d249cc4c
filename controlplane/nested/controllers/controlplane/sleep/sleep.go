// Package sleep stops a tenant that nobody uses, and starts it on the next request. Meanwhile a small proxy, the waker,
// answers in place of the API server.
package sleep

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/backup"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/phase"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/scope"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/lookup"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/health"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/ssa"
)

// Reconciler puts tenants to sleep and wakes them.
type Reconciler struct {
	phase.Clients
}

// Decide follows the asleep annotation, and chooses the pods that the users' Service selects. A tenant falls asleep only when a waker
// is there to answer for it.
func (r Reconciler) Decide(ctx context.Context, s *scope.Scope) error {
	pods, users := &corev1.PodList{}, s.Tenant.UsersService()
	if err := r.Client.List(ctx, pods, client.InNamespace(s.Tenant.Namespace), client.MatchingLabels(s.Tenant.Selector(names.Waker))); err != nil {
		return err
	}
	slices.SortFunc(pods.Items, func(a, b corev1.Pod) int { return b.CreationTimestamp.Compare(a.CreationTimestamp.Time) })
	if i := slices.IndexFunc(pods.Items, func(pod corev1.Pod) bool { return podspec.Ready(&pod) }); i >= 0 {
		s.Waker = &pods.Items[i]
	} else if s.WantsSleep() || s.ControlPlane.Spec.Sleep != nil {
		problem := health.Problem{Reason: v1alpha1.StartingReason, Message: "Waiting for the Deployment " + s.Tenant.Name(names.Waker) + " to have a ready pod"}
		for i := range pods.Items {
			problem = health.Worse(problem, health.ExplainAgentPod(&pods.Items[i]))
		}
		s.Pending = health.Worse(s.Pending, problem)
	}
	if s.WantsSleep() && s.ControlPlane.Spec.Etcd.Storage.Ephemeral {
		r.Events.Eventf(s.ControlPlane, nil, corev1.EventTypeWarning, "CannotSleep", "Sleep", "An etcd with no disk would lose its data")
		if err := r.SetAnnotation(ctx, s, keys.Asleep, ""); err != nil {
			return err
		}
	}
	switch status := &s.ControlPlane.Status; {
	case s.Asleep() && !s.WantsSleep():
		status.AsleepSince, status.ResumedAt = metav1.Time{}, s.Timestamp()
		r.Events.Eventf(s.ControlPlane, nil, corev1.EventTypeNormal, "Waking", "Wake", "The tenant is waking up")
	case !s.Asleep() && s.WantsSleep() && s.Waker != nil && s.Initialized() && !s.Restoring():
		status.AsleepSince = s.Timestamp()
		r.Events.Eventf(s.ControlPlane, nil, corev1.EventTypeNormal, v1alpha1.AsleepReason, "Sleep", "The tenant is falling asleep")
	}
	if err := r.Client.Get(ctx, client.ObjectKeyFromObject(users), users); client.IgnoreNotFound(err) != nil {
		return err
	}
	s.WakerInFront = s.Asleep() || (users.Spec.Selector[keys.Component] == names.Waker && !s.Serving())
	return r.SaveStatus(ctx, s)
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
