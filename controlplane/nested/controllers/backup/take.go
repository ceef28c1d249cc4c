package backup

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/agent"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/lookup"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/taskpod"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

// take returns the backup's phase, and what holds it up.
func (r *Reconciler) take(ctx context.Context, backup *v1alpha1.NestedBackup) (v1alpha1.BackupPhase, string, error) {
	status := &backup.Status
	cluster, cp, err := r.findControlPlane(ctx, backup)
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
	nested, err := lookup.NestedCluster(ctx, r.Client, cluster)
	if err != nil {
		return cmp.Or(status.Phase, v1alpha1.BackupPending), "", err
	}
	if status.Archive == nil {
		if !conditions.IsTrue(cp, v1alpha1.EtcdAvailableCondition) || cp.Status.Version == "" || cp.Status.Restore.Active() {
			return v1alpha1.BackupPending, "Waiting for the control plane's etcd", nil
		}
		if err := recordSettings(status, cluster, cp); err != nil {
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
	as, err := taskpod.Agent(ctx, r.Base, backup.Namespace, cp.Spec.Settings)
	if err != nil {
		return v1alpha1.BackupRunning, "", err
	}
	task := workload.Task{
		Action: workload.Backup, Tenant: workload.Tenant{Namespace: cp.Namespace, Cluster: cluster.Name, ControlPlane: cp.Name},
		Archive: status.Archive, TenantID: status.TenantID, Version: status.Version,
	}
	// The pod checks that etcd still holds this cluster, which the syncer may not have done yet. A manual backup takes any data.
	if nested != nil && IsScheduled(backup) {
		if nested.HasLostData() {
			return v1alpha1.BackupFailed, "etcd holds older data than the syncer knows", nil
		}
		task.Identity = nested.Annotations[keys.Identity]
	}
	outcome, err := taskpod.Run(ctx, r.Base, backup, as, TaskPod(backup).Name, task)
	switch {
	case outcome.Succeeded:
		var receipt agent.Receipt
		if err := json.Unmarshal([]byte(outcome.Message), &receipt); err != nil {
			return v1alpha1.BackupFailed, "The pod's result cannot be read: " + outcome.Message, nil
		}
		if receipt.Data != nil {
			others, err := List(ctx, r.Live, client.ObjectKeyFromObject(cluster), status.TenantID)
			if err != nil {
				return v1alpha1.BackupRunning, "", err
			}
			status.Data, status.Series = receipt.Data, seriesOf(backup, *receipt.Data, others)
		}
		status.Archive.SHA256, status.SizeBytes, status.CompletedAt = receipt.SHA256, receipt.Size, metav1.NewTime(r.Clock.Now()).Rfc3339Copy()
		return v1alpha1.BackupCompleted, "", nil
	case outcome.Failed && (outcome.ExitCode == 1 || outcome.ExitCode == agent.Unusable):
		return v1alpha1.BackupFailed, outcome.Message, nil
	}
	// A pod that was killed says nothing of the backup.
	return v1alpha1.BackupRunning, outcome.Message, cmp.Or(err, taskpod.Retry(ctx, r.Base, outcome))
}

// recordSettings records the settings that a tenant gets when it is recreated from the backup.
func recordSettings(status *v1alpha1.NestedBackupStatus, cluster *clusterv1.Cluster, cp *v1alpha1.NestedControlPlane) error {
	spec := v1alpha1.NestedControlPlaneSpec{Version: cp.Spec.Version, Replicas: cp.Spec.Replicas, Settings: cp.Spec.Settings}
	spec.Etcd.RecoverAt = metav1.Time{}
	// The default names the namespace, and the tenant may be recreated in another.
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
func (r *Reconciler) addSettings(ctx context.Context, backup *v1alpha1.NestedBackup) error {
	if backup.Status.Phase != v1alpha1.BackupCompleted || backup.Status.ControlPlane != nil {
		return nil
	}
	cluster, cp, err := r.findControlPlane(ctx, backup)
	if cp == nil || backup.CreationTimestamp.Before(&cp.CreationTimestamp) {
		return err
	}
	before := backup.DeepCopy()
	if err := recordSettings(&backup.Status, cluster, cp); err != nil {
		return err
	}
	return r.PatchStatus(ctx, before, backup)
}
