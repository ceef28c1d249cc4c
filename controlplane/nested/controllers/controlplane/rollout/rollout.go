// Package rollout creates a control plane's components and updates them in a safe order.
package rollout

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/cluster-api/util/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/component"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/phase"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/scope"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/health"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

// Reconciler applies the components' resources.
type Reconciler struct {
	phase.Clients
	// ImageRegistry is the default of spec.imager.ImageRegistry.
	ImageRegistry string
}

// FindComponents reads the components that exist, so that the status is true whichever phase fails.
func (r Reconciler) FindComponents(ctx context.Context, s *scope.Scope) error {
	s.Components, s.Held = map[string]v1alpha1.Component{}, map[string]bool{}
	for _, k := range component.Kinds {
		obj := k.New()
		err := r.Client.Get(ctx, client.ObjectKey{Namespace: s.Tenant.Namespace, Name: s.Tenant.Name(k.Name)}, obj)
		if client.IgnoreNotFound(err) != nil {
			return err
		}
		if err == nil && workload.TenantOf(obj) == s.Tenant {
			s.Components[k.Name] = obj
		}
	}
	if store := s.Components[names.Etcd]; store != nil {
		s.ControlPlane.Status.Etcd = *store.CommonStatus().Etcd.DeepCopy()
		// A deleted claim must show in Ready even while the tenant sleeps.
		if conditions.GetReason(store, v1alpha1.ReadyCondition) == v1alpha1.ClaimDeletedReason {
			s.Pending = health.Problem{Reason: v1alpha1.ClaimDeletedReason, Message: conditions.GetMessage(store, v1alpha1.ReadyCondition)}
		}
	}
	return nil
}

// Reconcile makes and changes the components in order. None then waits long for what it needs, and no client of
// the API server is ever newer than the server.
func (r Reconciler) Reconcile(ctx context.Context, s *scope.Scope) error {
	s.RecheckAt(s.ControlPlane.Spec.Rollout.After.Time)
	s.AddError(r.endBackoff(ctx, s))
	headStart, err := r.headStart(ctx, s)
	// Without a head start, the API server waits for etcd.
	s.AddError(err)
	for _, k := range s.WantedKinds() {
		want, live := r.desired(s, k), s.Components[k.Name]
		dropBadPatch(s, k, want, live)
		if live != nil && replaces(*live.CommonSpec(), *want.CommonSpec()) {
			s.Replacing = true
		}
		// A single leader-electing pod is only an intermediate step, so the control plane is not Ready yet.
		if want.CommonSpec().Candidates == 1 {
			s.Pending = health.Worse(s.Pending, health.Problem{Reason: v1alpha1.StartingReason, Message: "Waiting for " + s.Tenant.Name(k.Name) + " to hold a lease, before its replicas change"})
		}
		if s.Held[k.Name] = mustWait(s, k, live, headStart); s.Held[k.Name] {
			continue
		}
		if err := r.Apply(ctx, s.ControlPlane, want); err != nil {
			return err
		}
		s.Components[k.Name] = want
	}
	if s.ControlPlane.Spec.Scheduler == nil {
		return r.removeScheduler(ctx, s)
	}
	return nil
}

// dropBadPatch keeps a component on its last patch in place of one that does not apply, so that it can still be stopped,
// started and renewed.
func dropBadPatch(s *scope.Scope, k component.Kind, want, live v1alpha1.Component) {
	spec := want.CommonSpec()
	if live == nil || spec.Patch == nil {
		return
	}
	if err := k.Build(want, &corev1.Namespace{}).Patch(spec.Patch); err != nil {
		s.Pending, spec.Patch = health.Worse(s.Pending, health.FromError(fmt.Errorf("%s: %w", k.Name, err))), live.CommonSpec().Patch
	}
}

// mustWait reports whether a component is not to be made or changed yet.
func mustWait(s *scope.Scope, k component.Kind, live v1alpha1.Component, headStart bool) bool {
	first := s.Components[k.After]
	switch {
	case k.Name == names.Etcd:
		// A new control plane that is restored has no use for an empty etcd.
		return live == nil && s.ControlPlane.Status.Restore.Phase == v1alpha1.Stopping
	case s.Stopped():
		return live == nil
	// A StatefulSet begins each rollout with its last pod, even while that is the only one that is ready.
	case live != nil && ptr.Deref(live.CommonStatus().ReadyReplicas, 0) > 0 && conditions.GetReason(live, v1alpha1.ReadyCondition) == v1alpha1.StartingReason:
		return true
	case k.After == names.Etcd && (s.ExternalEtcd != nil || headStart):
		return false
	}
	return !component.Available(first) || (live != nil && (s.Held[k.After] || !component.RolledOut(first)))
}

// replaces reports whether a change of a component's spec replaces its pods.
func replaces(live, want v1alpha1.ComponentSpec) bool {
	want.ProviderBuild, want.Stopped = live.ProviderBuild, live.Stopped
	if live.Candidates > 0 && want.Candidates > 0 {
		want.Candidates = live.Candidates
	}
	return !equality.Semantic.DeepEqual(live, want)
}

func (r Reconciler) removeScheduler(ctx context.Context, s *scope.Scope) error {
	return errors.Join(
		r.Remove(ctx, s.ControlPlane, &v1alpha1.NestedScheduler{ObjectMeta: s.ObjectMeta(s.Tenant.Name(names.Scheduler))}),
		r.Remove(ctx, s.ControlPlane, &corev1.Secret{ObjectMeta: s.ObjectMeta(s.Tenant.CertificatesName(names.Scheduler))}),
	)
}
