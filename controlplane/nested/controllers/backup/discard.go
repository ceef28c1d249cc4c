package backup

import (
	"cmp"
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/taskpod"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/health"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/ssa"
)

// discard has the archive deleted, and reports whether there is no more to wait for.
func (r *Reconciler) discard(ctx context.Context, backup *v1alpha1.NestedBackup) bool {
	var settings v1alpha1.Settings
	_, cp, err := r.findControlPlane(ctx, backup)
	if cp != nil {
		settings = cp.Spec.Settings
	}
	as, failure := taskpod.Agent(ctx, r.Base, backup.Namespace, settings)
	var outcome taskpod.Outcome
	if err = cmp.Or(err, failure); err == nil {
		// The pod belongs to no control plane, and its label says so.
		task := workload.Task{Action: workload.Discard, Tenant: workload.Tenant{Namespace: backup.Namespace, Cluster: backup.Spec.ClusterName}, Archive: backup.Status.Archive}
		outcome, err = taskpod.Run(ctx, r.Base, backup, as, TaskPod(backup).Name, task)
	}
	err = cmp.Or(err, taskpod.Retry(ctx, r.Base, outcome))
	if outcome.Succeeded {
		return true
	}
	if as.Namespace.DeletionTimestamp == nil && r.Clock.Since(backup.DeletionTimestamp.Time) < discardDeadline {
		return false
	}
	ctrl.LoggerFrom(ctx).Error(errors.Join(err, errors.New(outcome.Message)), "The archive stays", "path", backup.Status.Archive.Path)
	r.Events.Eventf(backup, nil, corev1.EventTypeWarning, "ArchiveLeft", "Delete", "%s could not be deleted: %.400s", backup.Status.Archive.Path, cmp.Or(health.FromError(err).Message, outcome.Message))
	return true
}

func (r *Reconciler) setFinalizer(ctx context.Context, backup *v1alpha1.NestedBackup, wanted bool) error {
	before, change := backup.DeepCopy(), controllerutil.RemoveFinalizer
	if wanted {
		change = controllerutil.AddFinalizer
	}
	if !change(backup, keys.ArchiveFinalizer) {
		return nil
	}
	return client.IgnoreNotFound(r.Client.Patch(ctx, backup, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}), ssa.FieldManager))
}
