package retention

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/annotations"
	"sigs.k8s.io/cluster-api/util/secret"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/decodable"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/retained"
)

// tenant is a NestedCluster, with the Cluster that uses it and the Cluster's NestedControlPlane. The last two may be
// nil.
type tenant struct {
	nc      *infrav1.NestedCluster
	cluster *clusterv1.Cluster
	cp      *controlplanev1.NestedControlPlane
}

// readClaimants returns the tenants that name an id, the best claim first, and the id's record or nil. It trusts the
// cache only for a single tenant that holds its id and is not being deleted.
func (c *Controller) readClaimants(ctx context.Context, id string) ([]*tenant, *infrav1.DeletedTenantRecord, error) {
	var list infrav1.NestedClusterList
	if err := c.Client.List(ctx, &list, client.MatchingFields{idIndex: id}); err != nil {
		return nil, nil, err
	}
	list.Items = slices.DeleteFunc(list.Items, func(nc infrav1.NestedCluster) bool { return !c.Scope.Has(&nc) })
	slices.SortFunc(list.Items, func(a, b infrav1.NestedCluster) int {
		if a.Precedes(&b) {
			return -1
		}
		return 1
	})
	claimants, record, err := readFrom(ctx, c.Client, id, list.Items)
	if err != nil || (record == nil && len(claimants) == 1 && claimants[0].nc.HoldsID() && !claimants[0].deleting()) {
		return claimants, record, err
	}
	if claimants, record, err = readFrom(ctx, c.Live, id, list.Items); err == nil && record == nil {
		record, err = c.recreateRecord(ctx, id)
	}
	return claimants, record, err
}

func readFrom(ctx context.Context, from client.Reader, id string, known []infrav1.NestedCluster) ([]*tenant, *infrav1.DeletedTenantRecord, error) {
	var claimants []*tenant
	for i := range known {
		nc, err := find[infrav1.NestedCluster](ctx, from, client.ObjectKeyFromObject(&known[i]))
		if err != nil {
			return nil, nil, err
		}
		if nc == nil || nc.Spec.TenantID != id {
			continue
		}
		t := &tenant{nc: nc}
		if err := t.readClusterAndControlPlane(ctx, from); err != nil {
			return nil, nil, err
		}
		claimants = append(claimants, t)
	}
	record, err := find[infrav1.DeletedTenantRecord](ctx, from, client.ObjectKey{Name: id})
	return claimants, record, err
}

// readClusterAndControlPlane finds the Cluster by label, because the owner reference is removed when the Cluster is
// deleted with the policy Orphan.
func (t *tenant) readClusterAndControlPlane(ctx context.Context, from client.Reader) error {
	if t.clusterName() == "" {
		return nil
	}
	cluster, err := find[clusterv1.Cluster](ctx, from, t.key(t.clusterName()))
	switch {
	case err != nil:
		return err
	case cluster == nil:
		// Someone has removed the Cluster's finalizer.
		var controlPlanes controlplanev1.NestedControlPlaneList
		err = from.List(ctx, &controlPlanes, ofCluster(t.nc)...)
		if len(controlPlanes.Items) == 1 {
			t.cp = &controlPlanes.Items[0]
			err = decodable.Check(t.cp)
		}
	case retained.Uses(cluster, t.nc):
		t.cluster = cluster
		if t.hasOurControlPlane() {
			t.cp, err = find[controlplanev1.NestedControlPlane](ctx, from, t.key(cluster.Spec.ControlPlaneRef.Name))
		}
	}
	return err
}

// find returns an object, or nil if there is none.
func find[T any, P interface {
	*T
	client.Object
}](ctx context.Context, from client.Reader, key client.ObjectKey) (P, error) {
	obj := P(new(T))
	if err := from.Get(ctx, key, obj); apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return obj, nil
}

// ofCluster selects what belongs to the same Cluster as an object.
func ofCluster(obj client.Object) []client.ListOption {
	return []client.ListOption{
		client.InNamespace(obj.GetNamespace()), client.MatchingLabels{clusterv1.ClusterNameLabel: obj.GetLabels()[clusterv1.ClusterNameLabel]},
	}
}

func (t *tenant) id() string { return t.nc.Spec.TenantID }

// clusterName returns the Cluster's name, or "" until a Cluster has adopted the NestedCluster.
func (t *tenant) clusterName() string { return t.nc.Labels[clusterv1.ClusterNameLabel] }

func (t *tenant) key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: t.nc.Namespace, Name: name}
}

func (t *tenant) hasOurControlPlane() bool {
	return t.cluster != nil && t.cluster.Spec.ControlPlaneRef.Kind == controlplanev1.NestedControlPlaneKind
}

func (t *tenant) paused() bool {
	return annotations.HasPaused(t.nc) || (t.cluster != nil && annotations.IsPaused(t.cluster, t.nc))
}

// deleting is true from the Cluster's deletion on. Cluster API deletes the NestedCluster only after the control plane.
func (t *tenant) deleting() bool {
	return (t.cluster != nil && t.cluster.DeletionTimestamp != nil) || retained.Ending(t.nc, t.cluster)
}

// started reports whether the tenant has run on its data. Until then its data stays kept, because an undelete may fail
// and be deleted again.
func (t *tenant) started() bool {
	if t.cp == nil {
		return t.cluster != nil && !t.hasOurControlPlane()
	}
	return ptr.Deref(t.cp.Status.Initialization.ControlPlaneInitialized, false)
}

// secretNames returns the Secrets without which the tenant cannot be undeleted.
func (t *tenant) secretNames() (all []string) {
	var purposes []secret.Purpose
	switch {
	case t.cp != nil:
		purposes = append(slices.Clone(workload.KeySecrets), names.UserAuthority)
	case t.cluster != nil && !t.cluster.Spec.ControlPlaneRef.IsDefined():
		// The tenant was adopted: someone else runs its control plane.
		purposes = []secret.Purpose{secret.Kubeconfig, names.KubeletClient}
	}
	for _, purpose := range purposes {
		all = append(all, secret.Name(t.clusterName(), purpose))
	}
	return all
}

func (t *tenant) workload() workload.Tenant {
	return workload.Tenant{Namespace: t.nc.Namespace, Cluster: t.clusterName(), ControlPlane: t.cp.Name}
}

func (t *tenant) etcdClaims(ctx context.Context, from client.Reader) ([]corev1.PersistentVolumeClaim, error) {
	if t.cp == nil {
		return nil, nil
	}
	var claims corev1.PersistentVolumeClaimList
	err := from.List(ctx, &claims, client.InNamespace(t.nc.Namespace), client.MatchingLabels(t.workload().Selector(names.Etcd)))
	return claims.Items, err
}
