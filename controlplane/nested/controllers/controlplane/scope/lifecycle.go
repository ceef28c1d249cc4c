package scope

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/reconciler"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/retained"
)

// Initialized reports whether the API server has ever served.
func (s *Scope) Initialized() bool {
	return ptr.Deref(s.ControlPlane.Status.Initialization.ControlPlaneInitialized, false)
}

// WantsSleep reports whether the tenant is asked to sleep.
func (s *Scope) WantsSleep() bool {
	return metav1.HasAnnotation(s.ControlPlane.ObjectMeta, keys.Asleep)
}

// WantsPodsKept reports whether the tenant is asked to sleep with its own pods running.
func (s *Scope) WantsPodsKept() bool { return s.ControlPlane.Annotations[keys.Asleep] == keys.KeepPods }

// Asleep reports whether the tenant sleeps.
func (s *Scope) Asleep() bool { return !s.ControlPlane.Status.AsleepSince.IsZero() }

// Stopped reports whether the API server and its clients are to have no pod.
func (s *Scope) Stopped() bool {
	phase := s.ControlPlane.Status.Restore.Phase
	return s.Asleep() || phase == v1alpha1.Stopping || phase == v1alpha1.Replacing
}

// NeedsWaker reports whether the waker is to serve the tenant.
func (s *Scope) NeedsWaker() bool {
	return s.ControlPlane.Spec.Sleep != nil || s.WantsSleep() || s.WakerInFront
}

// Restoring reports whether a restore has been asked for, and is neither over nor refused.
func (s *Scope) Restoring() bool {
	return s.ControlPlane.Status.Restore.Active()
}

// KeepsItsData reports whether the control plane has served, and no restore has got past checking its archive.
func (s *Scope) KeepsItsData() bool {
	harmless := []v1alpha1.RestorePhase{"", v1alpha1.Checking, v1alpha1.Refused, v1alpha1.Restored}
	return s.Initialized() && slices.Contains(harmless, s.ControlPlane.Status.Restore.Phase) && slices.Contains(harmless, s.Saved.Status.Restore.Phase)
}

// TearingDown reports whether the control plane is to be torn down.
func (s *Scope) TearingDown() bool { return retained.Ending(s.ControlPlane, s.Cluster) }

// Recorded reports whether a DeletedTenantRecord has taken over the data.
func (s *Scope) Recorded() bool {
	return metav1.HasAnnotation(s.ControlPlane.ObjectMeta, keys.Recorded)
}

// Retains reports whether the keys and etcd's claims are to stay in the namespace. That is so only where no record keeps
// them, as for a Cluster that has no NestedCluster.
func (s *Scope) Retains() bool {
	return (s.ControlPlane.Spec.Lifetime.Volumes == v1alpha1.RetainPolicy || s.Inherited) && !s.Recorded()
}

// HasEarlierData reports whether etcd may hold what another control plane wrote.
func (s *Scope) HasEarlierData() bool {
	return s.Retains() || (s.NestedCluster != nil && s.NestedCluster.Status.TenantIDClaim.Phase == infrav1.TenantIDAccepted)
}

// TeardownStart returns when the teardown began. A control plane that was deleted alone has waited for its Cluster.
func (s *Scope) TeardownStart() time.Time {
	if s.Cluster != nil && s.Cluster.DeletionTimestamp != nil {
		return reconciler.Latest(*s.ControlPlane.DeletionTimestamp, *s.Cluster.DeletionTimestamp).Time
	}
	return s.ControlPlane.DeletionTimestamp.Time
}
