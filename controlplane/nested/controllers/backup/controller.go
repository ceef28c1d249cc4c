// Package backup reconciles NestedBackups: it writes and deletes their archives, and tells which backups hold the same data.
package backup

import (
	"cmp"
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/reconciler"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/health"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/requeue"
)

const (
	// backupDeadline is how long a backup may wait and run. It holds up the next scheduled one.
	backupDeadline = time.Hour
	// discardDeadline is how long an archive's deletion is tried, before its NestedBackup goes without.
	discardDeadline = 5 * time.Minute
	backupCheck     = 3 * time.Second
)

// Reconciler has a pod write each NestedBackup's archive, once.
type Reconciler struct {
	reconciler.Base
}

// SetupWithManager adds the controller to a manager.
func (r *Reconciler) SetupWithManager(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).For(&v1alpha1.NestedBackup{}).Owns(&corev1.Pod{}).WithOptions(requeue.ControllerOptions(r.Concurrency)).Complete(r)
}

// Reconcile implements reconcile.Reconciler.
func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	backup := &v1alpha1.NestedBackup{}
	err := r.Client.Get(ctx, req.NamespacedName, backup)
	if err == nil && !backup.Finished() {
		// On a stale read a finished backup would be taken again, over an archive whose digest is recorded.
		err = r.Live.Get(ctx, req.NamespacedName, backup)
	}
	if err != nil || !r.Scope.Has(backup) {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	deletes := backup.Spec.DeletionPolicy == v1alpha1.DeletePolicy
	if backup.DeletionTimestamp != nil {
		if deletes && backup.Status.Archive != nil && controllerutil.ContainsFinalizer(backup, keys.ArchiveFinalizer) && !r.discard(ctx, backup) {
			return ctrl.Result{RequeueAfter: backupCheck}, nil
		}
		return requeue.After(0, r.setFinalizer(ctx, backup, false))
	}
	if err := r.setFinalizer(ctx, backup, deletes); err != nil {
		return requeue.After(0, err)
	}
	if backup.Finished() {
		return requeue.After(0, errors.Join(r.Remove(ctx, backup, TaskPod(backup)), r.addSettings(ctx, backup)))
	}
	before := backup.DeepCopy()
	phase, message, err := r.take(ctx, backup)
	if requeue.IsStale(err) {
		return requeue.After(0, err)
	}
	message = cmp.Or(health.FromError(err).Message, message)
	backup.Status.Phase = phase
	if !backup.Finished() && r.Clock.Since(backup.CreationTimestamp.Time) > backupDeadline {
		backup.Status.Phase, message = v1alpha1.BackupFailed, "It did not end within an hour. "+message
	}
	if backup.Status.Phase == v1alpha1.BackupCompleted {
		health.SetCondition(backup, v1alpha1.ReadyCondition, health.Problem{})
	} else {
		health.SetCondition(backup, v1alpha1.ReadyCondition, health.Problem{Reason: string(backup.Status.Phase), Message: message})
	}
	return requeue.After(backupCheck, r.PatchStatus(ctx, before, backup))
}

func (r *Reconciler) findControlPlane(ctx context.Context, backup *v1alpha1.NestedBackup) (*clusterv1.Cluster, *v1alpha1.NestedControlPlane, error) {
	cluster, cp := &clusterv1.Cluster{}, &v1alpha1.NestedControlPlane{}
	err := r.Client.Get(ctx, client.ObjectKey{Namespace: backup.Namespace, Name: backup.Spec.ClusterName}, cluster)
	if err == nil && cluster.Spec.ControlPlaneRef.Kind == v1alpha1.NestedControlPlaneKind {
		if err = r.Client.Get(ctx, client.ObjectKey{Namespace: backup.Namespace, Name: cluster.Spec.ControlPlaneRef.Name}, cp); err == nil {
			return cluster, cp, nil
		}
	}
	return nil, nil, client.IgnoreNotFound(err)
}

// TaskPod returns the name and namespace of the pod that writes or deletes a backup's archive.
func TaskPod(backup *v1alpha1.NestedBackup) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: backup.Namespace, Name: names.Component(backup.Name, "backup")}}
}
