// Package retained is what the manager, the syncer and the CLI must agree on about deleted tenants: when a tenant is
// torn down, how long its data is kept, and in what form.
package retained

import (
	"time"

	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
)

// DefaultSeconds is how long data is kept under a profile that does not say.
const DefaultSeconds int32 = 72 * 60 * 60

// Ending reports whether a NestedCluster or a NestedControlPlane is to be torn down. If it was deleted alone, it is not
// torn down while its Cluster uses it. The Cluster may be nil.
func Ending(obj client.Object, cluster *clusterv1.Cluster) bool {
	return obj.GetDeletionTimestamp() != nil && (!Uses(cluster, obj) || cluster.DeletionTimestamp != nil)
}

// Uses reports whether a Cluster, which may be nil, refers to a NestedCluster or a NestedControlPlane.
func Uses(cluster *clusterv1.Cluster, obj client.Object) bool {
	if cluster == nil {
		return false
	}
	ref, kind := cluster.Spec.ControlPlaneRef, controlplanev1.NestedControlPlaneKind
	if _, infrastructure := obj.(*infrav1.NestedCluster); infrastructure {
		ref, kind = cluster.Spec.InfrastructureRef, "NestedCluster"
	}
	return ref.Kind == kind && ref.Name == obj.GetName()
}

// expiryMargin is how late a deletion may come and still count as the planned end of a TTL.
const expiryMargin = time.Minute

// withinTTL reports whether a control plane has a TTL that had not long passed at its deletion. A TTL counts from
// the creation or the claim, so one that is given to an older tenant deletes it at once, which may be a mistake.
func withinTTL(cp *controlplanev1.NestedControlPlane, deletedAt time.Time) bool {
	end := cp.ExpiresAt()
	return !end.IsZero() && deletedAt.Sub(end) <= expiryMargin
}

// Period returns how long a tenant's data is kept after its deletion, given its profile's retentionSeconds. The control
// plane may be nil.
func Period(seconds *int32, cp *controlplanev1.NestedControlPlane, deletedAt time.Time) (period time.Duration, forever bool) {
	switch {
	case cp == nil:
	case cp.Spec.Lifetime.Volumes == controlplanev1.RetainPolicy:
		return 0, true
	case cp.Unclaimed(), withinTTL(cp, deletedAt), cp.Spec.Etcd.Storage.Ephemeral && cp.Spec.Etcd.External == nil:
		return 0, false
	}
	return time.Duration(ptr.Deref(seconds, DefaultSeconds)) * time.Second, false
}
