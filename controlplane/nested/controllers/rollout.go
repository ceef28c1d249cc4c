package controllers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/component"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/health"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

// maxCandidates bounds the controller managers and the schedulers, of which only one works.
const maxCandidates = 3

// findComponents reads the components that exist, so that the status is true whichever phase fails.
func (r *controlPlaneReconciler) findComponents(ctx context.Context, s *scope) error {
	s.components, s.held = map[string]v1alpha1.Component{}, map[string]bool{}
	for _, k := range component.Kinds {
		obj := k.New()
		err := r.Client.Get(ctx, client.ObjectKey{Namespace: s.tenant.Namespace, Name: s.tenant.Name(k.Name)}, obj)
		if client.IgnoreNotFound(err) != nil {
			return err
		}
		if err == nil && workload.TenantOf(obj) == s.tenant {
			s.components[k.Name] = obj
		}
	}
	if store := s.components[names.Etcd]; store != nil {
		s.cp.Status.Etcd = *store.CommonStatus().Etcd.DeepCopy()
		// It is to show also while the tenant sleeps.
		if conditions.GetReason(store, v1alpha1.ReadyCondition) == v1alpha1.ClaimDeletedReason {
			s.pending = health.Problem{Reason: v1alpha1.ClaimDeletedReason, Message: conditions.GetMessage(store, v1alpha1.ReadyCondition)}
		}
	}
	return nil
}

// wantedKinds returns the kinds of component that the spec asks for.
func (s *scope) wantedKinds() []component.Kind {
	return slices.DeleteFunc(slices.Clone(component.Kinds), func(k component.Kind) bool {
		return (k.Name == names.Scheduler && s.cp.Spec.Scheduler == nil) || (k.Name == names.Etcd && s.cp.Spec.Etcd.External != nil)
	})
}

// ensureComponents makes and changes the components in order. None then starts without what it needs, and no client of
// the API server is ever newer than the server.
func (r *controlPlaneReconciler) ensureComponents(ctx context.Context, s *scope) error {
	s.RecheckAt(s.cp.Spec.Rollout.After.Time)
	for _, k := range s.wantedKinds() {
		want, live := s.component(k), s.components[k.Name]
		s.dropBadPatch(k, want, live)
		if live != nil && replaces(*live.CommonSpec(), *want.CommonSpec()) {
			s.replacing = true
		}
		// One candidate is a step on the way, however ready it is.
		if want.CommonSpec().Candidates == 1 {
			s.pending = health.Worse(s.pending, health.Problem{Reason: v1alpha1.StartingReason, Message: "Waiting for " + s.tenant.Name(k.Name) + " to hold a lease, before its replicas change"})
		}
		if s.held[k.Name] = s.mustWait(k, live); s.held[k.Name] {
			continue
		}
		if err := r.Apply(ctx, s.cp, want); err != nil {
			return err
		}
		s.components[k.Name] = want
	}
	if s.cp.Spec.Scheduler == nil {
		return r.removeScheduler(ctx, s)
	}
	return nil
}

// dropBadPatch keeps a component on its last patch in place of one that does not apply, so that it can still be stopped,
// started and renewed.
func (s *scope) dropBadPatch(k component.Kind, want, live v1alpha1.Component) {
	spec := want.CommonSpec()
	if live == nil || spec.Patch == nil {
		return
	}
	if err := k.Build(want, &corev1.Namespace{}).Patch(spec.Patch); err != nil {
		s.pending, spec.Patch = health.Worse(s.pending, health.FromError(fmt.Errorf("%s: %w", k.Name, err))), live.CommonSpec().Patch
	}
}

// mustWait reports whether a component is not to be made or changed yet.
func (s *scope) mustWait(k component.Kind, live v1alpha1.Component) bool {
	first := s.components[k.After]
	switch {
	case k.Name == names.Etcd:
		// A new control plane that is restored has no use for an empty etcd.
		return live == nil && s.cp.Status.Restore.Phase == v1alpha1.Stopping
	case s.stopped():
		return live == nil
	// A StatefulSet begins each rollout with its last pod, even while that is the only one that is ready.
	case live != nil && ptr.Deref(live.CommonStatus().ReadyReplicas, 0) > 0 && conditions.GetReason(live, v1alpha1.ReadyCondition) == v1alpha1.StartingReason:
		return true
	// Someone is waiting for a tenant that wakes, so its API server starts beside etcd.
	case k.After == names.Etcd && (s.shared != nil || (live != nil && live.CommonSpec().Stopped && !s.restoring())):
		return false
	}
	return !component.Available(first) || (live != nil && (s.held[k.After] || !component.RolledOut(first)))
}

// replaces reports whether a change of a component's spec replaces its pods.
func replaces(live, want v1alpha1.ComponentSpec) bool {
	want.ProviderBuild, want.Stopped = live.ProviderBuild, live.Stopped
	if live.Candidates > 0 && want.Candidates > 0 {
		want.Candidates = live.Candidates
	}
	return !equality.Semantic.DeepEqual(live, want)
}

// current reports whether a component runs only pods that have its present Secret.
func (s *scope) current(name string) bool {
	c := s.components[name]
	return component.RolledOut(c) && c.CommonSpec().CertificatesHash == s.certificateHashes[name]
}

// inEffect reports whether every component is ready, and as this reconcile wants it.
func (s *scope) inEffect() bool {
	return !slices.ContainsFunc(s.wantedKinds(), func(k component.Kind) bool {
		return s.held[k.Name] || !s.current(k.Name) || !conditions.IsTrue(s.components[k.Name], v1alpha1.ReadyCondition)
	})
}

// candidates takes a controller manager or scheduler to the wanted number of pods by way of one that holds a lease, so
// that a pod which elects never runs beside one which does not.
func candidates(live v1alpha1.Component, replicas int32) int32 {
	want := min(replicas, maxCandidates)
	if want == 1 {
		want = 0
	}
	if live == nil || live.CommonSpec().Stopped {
		return want
	}
	switch have := live.CommonSpec().Candidates; {
	case have == want, have > 1 && want > 1:
		return want
	case have == 1 && component.RolledOut(live) && ptr.Deref(live.CommonStatus().Replicas, 0) == 1:
		return want
	}
	return 1
}

// component returns what the spec asks of one component.
func (s *scope) component(k component.Kind) v1alpha1.Component {
	spec := s.cp.Spec
	common := v1alpha1.ComponentSpec{
		ClusterName:      s.tenant.Cluster,
		ControlPlaneName: s.tenant.ControlPlane,
		Version:          spec.Version,
		CertificatesHash: s.certificateHashes[k.Name],
		RestartedAt:      restartedAt(s.components[k.Name], spec.Rollout.After, s.Now),
		ProviderBuild:    s.cp.Status.Provider.Build,
		Stopped:          s.stopped(),
		FeatureGates:     spec.FeatureGates,
		Images:           spec.Images,
	}
	common.Images.Registry = cmp.Or(common.Images.Registry, s.registry)
	obj := k.New()
	switch c := obj.(type) {
	case *v1alpha1.NestedEtcd:
		common.Version, common.ComponentSettings = workload.EtcdVersion, spec.Etcd.ComponentSettings
		// etcd outlasts the API server, and runs for a backup while the rest sleeps.
		common.FeatureGates, common.Stopped = nil, s.asleep() && s.drained() && !s.backingUp
		c.Spec.Storage, c.Spec.Replicas, c.Spec.QuotaMiB = spec.Etcd.Storage, spec.Etcd.Replicas, spec.Etcd.QuotaMiB
		c.Spec.RecoverAt, c.Spec.Seed = spec.Etcd.RecoverAt, s.seed()
	case *v1alpha1.NestedAPIServer:
		common.ComponentSettings = spec.APIServer
		c.Spec.Replicas = s.replicas()
		c.Spec.ServiceCIDRs, c.Spec.ServiceAccountIssuers = s.cp.Status.ServiceCIDRs, s.cp.Status.ServiceAccountIssuers
		c.Spec.Configurations, c.Spec.AuditLog = slices.Sorted(maps.Keys(s.configurations)), spec.Audit != nil && s.configurations[workload.AuditPolicyFile] != nil
		if s.shared != nil {
			c.Spec.EtcdServers, c.Spec.EtcdPrefix = s.shared.Endpoints, s.shared.Prefix(s.sharedID(s.roots.storage))
		}
	case *v1alpha1.NestedControllerManager:
		common.ComponentSettings, common.Candidates = spec.ControllerManager, candidates(s.components[k.Name], s.replicas())
	case *v1alpha1.NestedScheduler:
		common.ComponentSettings, common.Candidates = *spec.Scheduler, candidates(s.components[k.Name], s.replicas())
	}
	*obj.CommonSpec() = common

	labels := s.tenant.Labels(k.Name)
	if filter, ok := s.cp.Labels[clusterv1.WatchLabel]; ok {
		labels[clusterv1.WatchLabel] = filter
	}
	obj.SetNamespace(s.tenant.Namespace)
	obj.SetName(s.tenant.Name(k.Name))
	obj.SetLabels(labels)
	return obj
}

// restartedAt moves to the rollout's time once that has come, if the component is older. Otherwise it stays, so that
// clearing or moving back spec.rollout.after restarts nothing.
func restartedAt(live v1alpha1.Component, after metav1.Time, now time.Time) metav1.Time {
	if live == nil {
		return metav1.Time{}
	}
	last := live.CommonSpec().RestartedAt
	if after.After(now) || !after.After(last.Time) || live.GetCreationTimestamp().After(after.Time) {
		return last
	}
	return after
}

func (r *controlPlaneReconciler) removeScheduler(ctx context.Context, s *scope) error {
	return errors.Join(
		r.Remove(ctx, s.cp, &v1alpha1.NestedScheduler{ObjectMeta: s.ownObject(s.tenant.Name(names.Scheduler))}),
		r.Remove(ctx, s.cp, &corev1.Secret{ObjectMeta: s.ownObject(s.tenant.CertificatesName(names.Scheduler))}),
	)
}

func (s *scope) replicas() int32 {
	return ptr.Deref(s.cp.Spec.Replicas, 1)
}
