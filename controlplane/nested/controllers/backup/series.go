package backup

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

// List returns a tenant's backups, newest first. An earlier tenant of the same name has its own.
func List(ctx context.Context, from client.Reader, cluster client.ObjectKey, tenantID string) ([]v1alpha1.NestedBackup, error) {
	list := &v1alpha1.NestedBackupList{}
	if err := from.List(ctx, list, client.InNamespace(cluster.Namespace)); err != nil {
		return nil, err
	}
	backups := slices.DeleteFunc(list.Items, func(b v1alpha1.NestedBackup) bool {
		return b.Spec.ClusterName != cluster.Name || b.DeletionTimestamp != nil || (b.Status.Archive != nil && b.Status.TenantID != tenantID)
	})
	slices.SortFunc(backups, func(a, b v1alpha1.NestedBackup) int {
		return cmp.Or(b.CreationTimestamp.Compare(a.CreationTimestamp.Time), strings.Compare(b.Name, a.Name))
	})
	return backups, nil
}

// seriesOf returns the series of a backup that has just read its data: that of the last backup of the same cluster, unless
// the data has gone back since. A restore moves the revision forward, and so continues a series.
func seriesOf(backup *v1alpha1.NestedBackup, data v1alpha1.BackupData, newestFirst []v1alpha1.NestedBackup) string {
	for _, earlier := range newestFirst {
		was := earlier.Status.Data
		// Of two that ran at once, either may have the higher revision.
		if was == nil || was.Identity != data.Identity || earlier.Status.CompletedAt.After(backup.CreationTimestamp.Time) {
			continue
		}
		if was.Revision <= data.Revision {
			return earlier.Status.Series
		}
		break
	}
	return string(backup.UID)
}

// continues reports whether one completed backup holds a later state of the data in another.
func continues(later, earlier *v1alpha1.NestedBackup) bool {
	if later.Status.Data == nil {
		return false
	}
	if earlier.Status.Data == nil {
		// An earlier release did not record the data. A backup from before this cluster existed is not of this cluster.
		return earlier.Status.CompletedAt.Unix() > later.Status.Data.CreatedAt
	}
	return earlier.Status.Series == later.Status.Series
}

// BySeries returns the completed scheduled backups that the newest completed backup continues, and the names of the others.
func BySeries(newestFirst []v1alpha1.NestedBackup) (current []v1alpha1.NestedBackup, others []string) {
	completed := InPhase(newestFirst, v1alpha1.BackupCompleted)
	if len(completed) == 0 || completed[0].Status.Data == nil {
		return nil, nil
	}
	for i, backup := range completed {
		switch {
		case !IsScheduled(&backup):
		case continues(&completed[0], &completed[i]):
			current = append(current, backup)
		default:
			others = append(others, backup.Name)
		}
	}
	return current, others
}

// InPhase returns the backups that are in a phase.
func InPhase(backups []v1alpha1.NestedBackup, phase v1alpha1.BackupPhase) []v1alpha1.NestedBackup {
	return slices.DeleteFunc(slices.Clone(backups), func(b v1alpha1.NestedBackup) bool { return b.Status.Phase != phase })
}

// IsScheduled reports whether the schedule made a backup.
func IsScheduled(backup *v1alpha1.NestedBackup) bool { return backup.Labels[keys.Scheduled] == "true" }

// InProgress reports whether any of the backups has yet to finish.
func InProgress(backups []v1alpha1.NestedBackup) bool {
	return slices.ContainsFunc(backups, func(b v1alpha1.NestedBackup) bool { return !b.Finished() })
}
