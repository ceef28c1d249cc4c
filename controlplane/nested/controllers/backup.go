package controllers

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/conditions"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/agent"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/health"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/requeue"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/ssa"
)

const (
	// backupDeadline is how long a backup may wait and run. It holds up the next scheduled one.
	backupDeadline = time.Hour
	// discardDeadline is how long an archive's deletion is tried, before its NestedBackup goes without.
	discardDeadline = 5 * time.Minute
	backupCheck     = 3 * time.Second
)

// backupReconciler has a pod write each NestedBackup's archive, once.
type backupReconciler struct {
	reconciler
}

func (r *backupReconciler) setup(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).For(&v1alpha1.NestedBackup{}).Owns(&corev1.Pod{}).WithOptions(requeue.ControllerOptions(r.Concurrency)).Complete(r)
}

// Reconcile implements reconcile.Reconciler.
func (r *backupReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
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
		return requeue.After(0, errors.Join(r.Remove(ctx, backup, taskPod(backup)), r.addSettings(ctx, backup)))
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
	return requeue.After(backupCheck, r.patchStatus(ctx, before, backup))
}

// take returns the backup's phase, and what holds it up.
func (r *backupReconciler) take(ctx context.Context, backup *v1alpha1.NestedBackup) (v1alpha1.BackupPhase, string, error) {
	status := &backup.Status
	cluster, cp, err := r.findSubject(ctx, backup)
	switch {
	case cp == nil:
		return v1alpha1.BackupPending, "Waiting for a Cluster " + backup.Spec.ClusterName + " with a NestedControlPlane", err
	case cp.Spec.Etcd.External != nil:
		return v1alpha1.BackupFailed, "An external etcd is backed up by whoever runs it", nil
	}
	storage := backup.Spec.Storage
	switch {
	case status.Archive != nil:
		storage = &status.Archive.Storage
	case storage == nil && cp.Spec.Backup == nil:
		return v1alpha1.BackupFailed, "Give spec.storage, or spec.backup.storage on the NestedControlPlane", nil
	case storage == nil:
		storage = &cp.Spec.Backup.Storage
	}
	if err := storage.CheckWritable(); err != nil {
		return v1alpha1.BackupFailed, err.Error(), nil
	}
	nested, err := r.findNestedCluster(ctx, cluster)
	if err != nil {
		return cmp.Or(status.Phase, v1alpha1.BackupPending), "", err
	}
	if status.Archive == nil {
		if !conditions.IsTrue(cp, v1alpha1.EtcdAvailableCondition) || cp.Status.Version == "" || (&scope{cp: cp}).restoring() {
			return v1alpha1.BackupPending, "Waiting for the control plane's etcd", nil
		}
		if err := noteSettings(status, cluster, cp); err != nil {
			return v1alpha1.BackupPending, "", err
		}
		if nested != nil {
			status.TenantID, status.Profile = nested.Spec.TenantID, nested.Spec.Profile
		}
		// The place is saved before anything is written there.
		file := fmt.Sprintf("%s-%.8s.tar.gz", backup.Name, backup.UID)
		if storage.KeySecret() != "" {
			file += ".age"
		}
		status.Archive = &v1alpha1.Archive{Storage: *storage, Path: path.Join(backup.Namespace, cluster.Name, file)}
		status.Version = cmp.Or(cp.Status.ServedVersion, cp.Status.Version)
		return v1alpha1.BackupRunning, "", nil
	}
	as, err := r.agentOf(ctx, backup.Namespace, cp.Spec.Settings)
	if err != nil {
		return v1alpha1.BackupRunning, "", err
	}
	task := workload.Task{
		Action: workload.Backup, Tenant: workload.Tenant{Namespace: cp.Namespace, Cluster: cluster.Name, ControlPlane: cp.Name},
		Archive: status.Archive, TenantID: status.TenantID, Version: status.Version,
	}
	// The syncer may not have noticed yet that the data is another. A person may back up whatever there is.
	if nested != nil && scheduled(backup) {
		task.Identity = nested.Annotations[keys.Identity]
	}
	outcome, err := r.runTask(ctx, backup, as, taskPod(backup).Name, task)
	switch {
	case outcome.succeeded:
		var receipt agent.Receipt
		if err := json.Unmarshal([]byte(outcome.message), &receipt); err != nil {
			return v1alpha1.BackupFailed, "The pod's result cannot be read: " + outcome.message, nil
		}
		if receipt.Data != nil {
			others, err := backupsOf(ctx, r.Live, client.ObjectKeyFromObject(cluster), status.TenantID)
			if err != nil {
				return v1alpha1.BackupRunning, "", err
			}
			status.Data, status.Series = receipt.Data, seriesOf(backup, *receipt.Data, others)
		}
		status.Archive.SHA256, status.SizeBytes, status.CompletedAt = receipt.SHA256, receipt.Size, metav1.NewTime(r.Clock.Now()).Rfc3339Copy()
		return v1alpha1.BackupCompleted, "", nil
	case outcome.failed && (outcome.exitCode == 1 || outcome.exitCode == agent.Unusable):
		return v1alpha1.BackupFailed, outcome.message, nil
	}
	// A pod that was killed says nothing of the backup.
	return v1alpha1.BackupRunning, outcome.message, cmp.Or(err, r.retryTask(ctx, outcome))
}

// noteSettings records what a tenant that comes back is to have again.
func noteSettings(status *v1alpha1.NestedBackupStatus, cluster *clusterv1.Cluster, cp *v1alpha1.NestedControlPlane) error {
	spec := v1alpha1.NestedControlPlaneSpec{Version: cp.Spec.Version, Replicas: cp.Spec.Replicas, Settings: cp.Spec.Settings}
	spec.Etcd.RecoverAt = metav1.Time{}
	// The default names the namespace, and the tenant may come back in another.
	if own := (workload.Tenant{Namespace: cp.Namespace, Cluster: cluster.Name}).Host(names.APIServer); cp.Spec.ControlPlaneEndpoint.Host != own {
		spec.ControlPlaneEndpoint = cp.Spec.ControlPlaneEndpoint
	}
	raw, err := json.Marshal(spec)
	if err != nil {
		return err
	}
	status.ControlPlane, status.ServiceDomain = &runtime.RawExtension{Raw: raw}, cluster.Spec.ClusterNetwork.ServiceDomain
	return nil
}

// addSettings gives a backup of an earlier release, which recorded none, the settings that its tenant has now.
func (r *backupReconciler) addSettings(ctx context.Context, backup *v1alpha1.NestedBackup) error {
	if backup.Status.Phase != v1alpha1.BackupCompleted || backup.Status.ControlPlane != nil {
		return nil
	}
	cluster, cp, err := r.findSubject(ctx, backup)
	if cp == nil || backup.CreationTimestamp.Before(&cp.CreationTimestamp) {
		return err
	}
	before := backup.DeepCopy()
	if err := noteSettings(&backup.Status, cluster, cp); err != nil {
		return err
	}
	return r.patchStatus(ctx, before, backup)
}

func (r *backupReconciler) findSubject(ctx context.Context, backup *v1alpha1.NestedBackup) (*clusterv1.Cluster, *v1alpha1.NestedControlPlane, error) {
	cluster, cp := &clusterv1.Cluster{}, &v1alpha1.NestedControlPlane{}
	err := r.Client.Get(ctx, client.ObjectKey{Namespace: backup.Namespace, Name: backup.Spec.ClusterName}, cluster)
	if err == nil && cluster.Spec.ControlPlaneRef.Kind == v1alpha1.NestedControlPlaneKind {
		if err = r.Client.Get(ctx, client.ObjectKey{Namespace: backup.Namespace, Name: cluster.Spec.ControlPlaneRef.Name}, cp); err == nil {
			return cluster, cp, nil
		}
	}
	return nil, nil, client.IgnoreNotFound(err)
}

// discard has the archive deleted, and reports whether there is no more to wait for.
func (r *backupReconciler) discard(ctx context.Context, backup *v1alpha1.NestedBackup) bool {
	var settings v1alpha1.Settings
	_, cp, err := r.findSubject(ctx, backup)
	if cp != nil {
		settings = cp.Spec.Settings
	}
	as, failure := r.agentOf(ctx, backup.Namespace, settings)
	var outcome taskOutcome
	if err = cmp.Or(err, failure); err == nil {
		// The pod belongs to no control plane, and its label says so.
		task := workload.Task{Action: workload.Discard, Tenant: workload.Tenant{Namespace: backup.Namespace, Cluster: backup.Spec.ClusterName}, Archive: backup.Status.Archive}
		outcome, err = r.runTask(ctx, backup, as, taskPod(backup).Name, task)
	}
	err = cmp.Or(err, r.retryTask(ctx, outcome))
	if outcome.succeeded {
		return true
	}
	if as.Namespace.DeletionTimestamp == nil && r.Clock.Since(backup.DeletionTimestamp.Time) < discardDeadline {
		return false
	}
	ctrl.LoggerFrom(ctx).Error(errors.Join(err, errors.New(outcome.message)), "The archive stays", "path", backup.Status.Archive.Path)
	r.events.Eventf(backup, nil, corev1.EventTypeWarning, "ArchiveLeft", "Delete", "%s could not be deleted: %.400s", backup.Status.Archive.Path, cmp.Or(health.FromError(err).Message, outcome.message))
	return true
}

func (r *backupReconciler) setFinalizer(ctx context.Context, backup *v1alpha1.NestedBackup, wanted bool) error {
	before, change := backup.DeepCopy(), controllerutil.RemoveFinalizer
	if wanted {
		change = controllerutil.AddFinalizer
	}
	if !change(backup, keys.ArchiveFinalizer) {
		return nil
	}
	return client.IgnoreNotFound(r.Client.Patch(ctx, backup, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}), ssa.FieldManager))
}

func taskPod(backup *v1alpha1.NestedBackup) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: backup.Namespace, Name: names.Component(backup.Name, "backup")}}
}

func tenantID(nested *infrav1.NestedCluster) string {
	if nested == nil {
		return ""
	}
	return nested.Spec.TenantID
}
