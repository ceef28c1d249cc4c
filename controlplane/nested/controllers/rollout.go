package controllers

import (
	"context"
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
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

// findComponents reads the components that exist, so that the status is true whichever phase fails.
func (r *controlPlaneReconciler) findComponents(ctx context.Context, s *scope) error {
	s.components = map[string]v1alpha1.Component{}
	for _, k := range kinds {
		component := k.object()
		err := r.Client.Get(ctx, client.ObjectKey{Namespace: s.tenant.Namespace, Name: s.tenant.Name(k.name)}, component)
		if client.IgnoreNotFound(err) != nil {
			return err
		}
		if err == nil && workload.TenantOf(component) == s.tenant {
			s.components[k.name] = component
		}
	}
	return nil
}

// wantedKinds returns the kinds of component that the spec asks for.
func (s *scope) wantedKinds() []kind {
	return slices.DeleteFunc(slices.Clone(kinds), func(k kind) bool { return k.name == names.Scheduler && s.cp.Spec.Scheduler == nil })
}

// ensureComponents makes and changes the components in order. None then starts without what it needs, and no client of
// the API server is ever newer than the server.
func (r *controlPlaneReconciler) ensureComponents(ctx context.Context, s *scope) error {
	held := map[string]bool{}
	for _, k := range s.wantedKinds() {
		want, live := s.component(k), s.components[k.name]
		if live != nil && !equality.Semantic.DeepEqual(live.CommonSpec(), want.CommonSpec()) {
			s.replacing = true
		}
		if k.after != "" {
			first := s.components[k.after]
			if held[k.after] || !available(first) || (live != nil && !rolledOut(first)) {
				held[k.name] = true
				continue
			}
		}
		if err := r.Apply(ctx, s.cp, want); err != nil {
			return err
		}
		s.components[k.name] = want
	}
	if s.cp.Spec.Scheduler == nil {
		return r.removeScheduler(ctx, s)
	}
	return nil
}

// component returns what the spec asks of one component.
func (s *scope) component(k kind) v1alpha1.Component {
	spec := s.cp.Spec
	common := v1alpha1.ComponentSpec{
		ClusterName:      s.tenant.Cluster,
		ControlPlaneName: s.tenant.ControlPlane,
		Version:          spec.Version,
		CertificatesHash: s.certificateHashes[k.name],
		RestartedAt:      restartedAt(s.components[k.name], spec.Rollout.After, s.now),
	}
	component := k.object()
	switch c := component.(type) {
	case *v1alpha1.NestedEtcd:
		common.Version, common.ComponentSettings = workload.EtcdVersion, spec.Etcd.ComponentSettings
		c.Spec.Storage = spec.Etcd.Storage
	case *v1alpha1.NestedAPIServer:
		common.ComponentSettings = spec.APIServer
		c.Spec.Replicas = s.replicas()
		c.Spec.ServiceCIDRs, c.Spec.ServiceAccountIssuers = s.cp.Status.ServiceCIDRs, s.cp.Status.ServiceAccountIssuers
	case *v1alpha1.NestedControllerManager:
		common.ComponentSettings = spec.ControllerManager
	case *v1alpha1.NestedScheduler:
		common.ComponentSettings = *spec.Scheduler
	}
	*component.CommonSpec() = common

	labels := s.tenant.Labels(k.name)
	if filter, ok := s.cp.Labels[clusterv1.WatchLabel]; ok {
		labels[clusterv1.WatchLabel] = filter
	}
	component.SetNamespace(s.tenant.Namespace)
	component.SetName(s.tenant.Name(k.name))
	component.SetLabels(labels)
	return component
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
	for name, obj := range map[string]client.Object{
		s.tenant.Name(names.Scheduler):             &v1alpha1.NestedScheduler{},
		s.tenant.CertificatesName(names.Scheduler): &corev1.Secret{},
	} {
		err := r.Client.Get(ctx, client.ObjectKey{Namespace: s.tenant.Namespace, Name: name}, obj)
		if err == nil && metav1.IsControlledBy(obj, s.cp) {
			err = r.deleteObject(ctx, obj)
		}
		if client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

func (s *scope) replicas() int32 {
	return ptr.Deref(s.cp.Spec.Replicas, 1)
}

// available reports whether the component exists and has a ready pod.
func available(c v1alpha1.Component) bool {
	return c != nil && conditions.IsTrue(c, v1alpha1.AvailableCondition)
}

// observed reports whether the component's status is about its current spec.
func observed(c v1alpha1.Component) bool {
	return c.CommonStatus().ObservedGeneration == c.GetGeneration()
}

// outdated reports whether the component has a pod of an older spec.
func outdated(c v1alpha1.Component) bool {
	return ptr.Deref(c.CommonStatus().UpToDateReplicas, 0) < ptr.Deref(c.CommonStatus().Replicas, 0)
}

// rolledOut reports whether the component works, and only with pods of its current spec.
func rolledOut(c v1alpha1.Component) bool {
	return available(c) && observed(c) && !outdated(c)
}
