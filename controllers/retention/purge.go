package retention

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/secret"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/etcd"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/serverconfig"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/requeue"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/retained"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/targetcluster"
)

// orphanTTL is how long saved keys stay that belong to no tenant or record. A backup tool may restore them before their
// tenant.
const orphanTTL = 24 * time.Hour

// reconcilePurge frees the data of a record whose purge has begun. It has workers of its own, as it dials other servers.
func (c *Controller) reconcilePurge(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	record, err := find[infrav1.DeletedTenantRecord](ctx, c.Live, request.NamespacedName)
	if record == nil || !record.Status.Purging || !c.inScope(record) {
		return ctrl.Result{}, err
	}
	var inNamespace infrav1.NestedClusterList
	if err := c.Live.List(ctx, &inNamespace, client.InNamespace(record.Spec.Namespace)); err != nil {
		return ctrl.Result{}, err
	}
	before, recheck := record.DeepCopy(), shortRecheck
	record.Status.Message = "Waiting for the tenant to be gone"
	if !slices.ContainsFunc(inNamespace.Items, func(nc infrav1.NestedCluster) bool { return nc.Spec.TenantID == record.Name && nc.HoldsID() }) {
		err := c.purge(ctx, record)
		if err == nil {
			return requeue.After(0, c.delete(ctx, record))
		}
		record.Status.Message = clip(err.Error())
		if !requeue.IsStale(err) {
			recheck = longRecheck
		}
	}
	return requeue.After(recheck, c.patch(ctx, before, record))
}

// purge deletes the keys last, as they name the tenant in an external etcd.
func (c *Controller) purge(ctx context.Context, record *infrav1.DeletedTenantRecord) error {
	saved, stored, err := c.readSaved(ctx, c.Live, record.Name)
	if err != nil {
		return err
	}
	err = errors.Join(retained.Free(ctx, c.Live, c.Client, record.Name, record.Spec.Namespace), c.freeInTargets(ctx, record), c.purgeExternalEtcd(ctx, record, saved))
	if err != nil || stored == nil || saved.Namespace != record.Spec.Namespace {
		return err
	}
	return c.delete(ctx, stored)
}

// freeInTargets frees the tenant's volumes in every target. It fails only for targets that the tenant is known to have
// used.
func (c *Controller) freeInTargets(ctx context.Context, record *infrav1.DeletedTenantRecord) error {
	var targets infrav1.TargetList
	if err := c.Live.List(ctx, &targets); err != nil {
		return err
	}
	var errs []error
	for _, target := range targets.Items {
		err := errors.New("it does not answer")
		if meta.IsStatusConditionTrue(target.Status.Conditions, infrav1.ReachableCondition) {
			err = c.freeInTarget(ctx, record, &target)
		}
		if err != nil && slices.Contains(record.Spec.Targets, target.Name) {
			errs = append(errs, fmt.Errorf("freeing the volumes in the target %q: %w. Deleting the Target gives them up", target.Name, err))
		}
	}
	return errors.Join(errs...)
}

func (c *Controller) freeInTarget(ctx context.Context, record *infrav1.DeletedTenantRecord, target *infrav1.Target) error {
	var kubeconfig corev1.Secret
	if err := c.Live.Get(ctx, client.ObjectKey{Namespace: c.Namespace, Name: target.Spec.KubeconfigSecret}, &kubeconfig); err != nil {
		return err
	}
	connection, err := targetcluster.Connect(kubeconfig.Data[targetcluster.SecretKey], nil)
	if err != nil {
		return err
	}
	return retained.Free(ctx, connection, connection, record.Name, record.Spec.Namespace)
}

// purgeExternalEtcd deletes a tenant's keys and user in an external etcd, unless the Secret that describes it is gone.
func (c *Controller) purgeExternalEtcd(ctx context.Context, record *infrav1.DeletedTenantRecord, saved *retained.Saved) error {
	if saved == nil || record.Spec.Manifests == "" {
		return nil
	}
	was, err := retained.Decode(record.Spec.Manifests)
	if err != nil || was.ControlPlane == nil || was.ControlPlane.Spec.Etcd.External == nil {
		return err
	}
	storageID := serverconfig.StorageKeys(saved.Secrets[secret.Name(record.Spec.ClusterName, names.StorageKey)].Data).ID()
	if shared, err := c.sharesStorage(ctx, record.Spec.Namespace, storageID); err != nil || shared || storageID == "" {
		return err
	}
	key := client.ObjectKey{Namespace: c.Namespace, Name: was.ControlPlane.Spec.Etcd.External.SecretName}
	description, err := find[corev1.Secret](ctx, c.Live, key)
	if description == nil {
		return err
	}
	external, err := etcd.ExternalFrom(description.Data, c.Clock.Now())
	if err == nil {
		err = external.RemoveTenant(ctx, etcd.ExternalID(record.Spec.Namespace, storageID))
	}
	if err != nil {
		return fmt.Errorf("deleting the tenant's keys: %w. Deleting the Secret %s gives them up", err, key)
	}
	return nil
}

// sharesStorage reports whether an existing tenant has the same place in an external etcd, through a storage key that a
// user brought to both.
func (c *Controller) sharesStorage(ctx context.Context, namespace, storageID string) (bool, error) {
	var controlPlanes controlplanev1.NestedControlPlaneList
	if err := c.Live.List(ctx, &controlPlanes, client.InNamespace(namespace)); err != nil {
		return false, err
	}
	for _, cp := range controlPlanes.Items {
		if cp.Spec.Etcd.External == nil || metav1.HasAnnotation(cp.ObjectMeta, keys.Recorded) {
			continue
		}
		name := secret.Name(cp.Labels[clusterv1.ClusterNameLabel], names.StorageKey)
		theirs, err := find[corev1.Secret](ctx, c.Live, client.ObjectKey{Namespace: namespace, Name: name})
		if err != nil || (theirs != nil && serverconfig.StorageKeys(theirs.Data).ID() == storageID) {
			return true, err
		}
	}
	return false, nil
}

// deleteOrphanedKeys deletes the saved keys of a tenant that is gone and has no record, as when its finalizers were
// removed by hand. It reports whether the keys still exist.
func (c *Controller) deleteOrphanedKeys(ctx context.Context, id string) (bool, error) {
	saved, stored, err := c.readSaved(ctx, c.Client, id)
	if err != nil || stored == nil {
		return false, err
	}
	var all infrav1.NestedClusterList
	if err := c.Live.List(ctx, &all, client.InNamespace(saved.Namespace)); err != nil {
		return true, err
	}
	// The tenant may be outside this manager's scope.
	inUse := slices.ContainsFunc(all.Items, func(nc infrav1.NestedCluster) bool { return nc.Spec.TenantID == id })
	if running, err := c.hasNamespaces(ctx, id); err != nil || running || inUse || c.Clock.Since(stored.CreationTimestamp.Time) < orphanTTL {
		return true, err
	}
	return false, c.delete(ctx, stored)
}
