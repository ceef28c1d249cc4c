package backupschedule

import (
	"cmp"
	"context"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/backup"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/ssa"
)

const (
	defaultKeep = 7
	// keepFailed is how many failed scheduled backups are left to look at.
	keepFailed = 3
)

// prune deletes the scheduled backups beyond those to keep. Only then do they get the policy that deletes an archive, so
// deleting a namespace deletes none.
func (r *Reconciler) prune(ctx context.Context, s *scope, newestFirst []v1alpha1.NestedBackup) error {
	completed, _ := backup.BySeries(newestFirst)
	// A tenant that was recreated from a backup has that backup's keep, and may yet need another backup. Nothing is pruned
	// until it has taken one of its own.
	if len(completed) > 0 && completed[0].CreationTimestamp.Before(&s.cp.CreationTimestamp) {
		completed = nil
	}
	failed := slices.DeleteFunc(backup.InPhase(newestFirst, v1alpha1.BackupFailed), func(b v1alpha1.NestedBackup) bool { return !backup.IsScheduled(&b) })
	keep := int(cmp.Or(s.cp.Spec.Backup.Keep, defaultKeep))
	surplus := slices.Concat(completed[min(keep, len(completed)):], failed[min(keepFailed, len(failed)):])
	for i := range surplus {
		b := &surplus[i]
		used, err := r.awaitsRestore(ctx, b)
		if err != nil {
			return err
		}
		if used {
			continue
		}
		before := b.DeepCopy()
		b.Spec.DeletionPolicy = v1alpha1.DeletePolicy
		controllerutil.AddFinalizer(b, keys.ArchiveFinalizer)
		if err := r.Client.Patch(ctx, b, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}), ssa.FieldManager); err != nil {
			return client.IgnoreNotFound(err)
		}
		if err := r.Delete(ctx, b); err != nil {
			return err
		}
	}
	return nil
}

// awaitsRestore reports whether a request that has not been carried out names a backup. That includes one which the status
// does not know yet, and one which was refused, as for a missing key. It reads past the cache, as the deletion cannot be undone.
func (r *Reconciler) awaitsRestore(ctx context.Context, b *v1alpha1.NestedBackup) (bool, error) {
	planes := &v1alpha1.NestedControlPlaneList{}
	err := r.Live.List(ctx, planes, client.InNamespace(b.Namespace))
	return slices.ContainsFunc(planes.Items, func(cp v1alpha1.NestedControlPlane) bool {
		if cp.Spec.Restore == nil || !asksFor(*cp.Spec.Restore, b) {
			return false
		}
		id, err := ssa.Hash(cp.Spec.Restore)
		return err != nil || id != cp.Status.Restore.ID || cp.Status.Restore.Phase != v1alpha1.Restored
	}), err
}

func asksFor(restore v1alpha1.Restore, b *v1alpha1.NestedBackup) bool {
	if restore.Archive != nil {
		return b.Status.Archive != nil && restore.Archive.Path == b.Status.Archive.Path
	}
	return restore.BackupName == b.Name
}
