package rollout

import (
	"cmp"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/component"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/scope"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
)

// maxCandidates bounds the controller managers and the schedulers, of which only one works.
const maxCandidates = 3

// desired returns what the spec asks of one component.
func (r Reconciler) desired(s *scope.Scope, k component.Kind) v1alpha1.Component {
	spec := s.ControlPlane.Spec
	common := v1alpha1.ComponentSpec{
		ClusterName:      s.Tenant.Cluster,
		ControlPlaneName: s.Tenant.ControlPlane,
		Version:          spec.Version,
		CertificatesHash: s.CertificateHashes[k.Name],
		RestartedAt:      restartedAt(s.Components[k.Name], spec.Rollout.After, s.Now),
		ProviderBuild:    s.ControlPlane.Status.Provider.Build,
		Stopped:          s.Stopped(),
		FeatureGates:     spec.FeatureGates,
		Images:           spec.Images,
	}
	common.Images.Registry = cmp.Or(common.Images.Registry, r.ImageRegistry)
	obj := k.New()
	switch c := obj.(type) {
	case *v1alpha1.NestedEtcd:
		common.Version, common.ComponentSettings = workload.EtcdVersion, spec.Etcd.ComponentSettings
		// etcd outlasts the API server, and runs for a backup while the rest sleeps.
		common.FeatureGates, common.Stopped = nil, s.Asleep() && s.Drained() && !s.BackingUp
		c.Spec.Storage, c.Spec.Replicas, c.Spec.QuotaMiB = spec.Etcd.Storage, spec.Etcd.Replicas, spec.Etcd.QuotaMiB
		c.Spec.RecoverAt, c.Spec.Seed = spec.Etcd.RecoverAt, seed(s)
	case *v1alpha1.NestedAPIServer:
		common.ComponentSettings = spec.APIServer
		c.Spec.Replicas = s.Replicas()
		c.Spec.ServiceCIDRs, c.Spec.ServiceAccountIssuers = s.ControlPlane.Status.ServiceCIDRs, s.ControlPlane.Status.ServiceAccountIssuers
		c.Spec.Configurations, c.Spec.AuditLog = slices.Sorted(maps.Keys(s.Configurations)), spec.Audit != nil && s.Configurations[workload.AuditPolicyFile] != nil
		if s.ExternalEtcd != nil {
			c.Spec.EtcdServers, c.Spec.EtcdPrefix = s.ExternalEtcd.Endpoints, s.ExternalEtcd.Prefix(s.ExternalEtcdID(s.Roots.StorageKeys))
		}
	case *v1alpha1.NestedControllerManager:
		common.ComponentSettings, common.Candidates = spec.ControllerManager, candidates(s.Components[k.Name], s.Replicas())
	case *v1alpha1.NestedScheduler:
		common.ComponentSettings, common.Candidates = *spec.Scheduler, candidates(s.Components[k.Name], s.Replicas())
	}
	*obj.CommonSpec() = common

	labels := s.Tenant.Labels(k.Name)
	if filter, ok := s.ControlPlane.Labels[clusterv1.WatchLabel]; ok {
		labels[clusterv1.WatchLabel] = filter
	}
	obj.SetNamespace(s.Tenant.Namespace)
	obj.SetName(s.Tenant.Name(k.Name))
	obj.SetLabels(labels)
	return obj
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

// seed returns the backup that etcd is to be restored from. It is asked for only while no API server runs.
func seed(s *scope.Scope) *v1alpha1.Seed {
	if status := s.ControlPlane.Status.Restore; status.Phase == v1alpha1.Replacing {
		return &v1alpha1.Seed{ID: status.AppliedID, Archive: status.Archive}
	}
	return nil
}
