package backupschedule

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	_ "time/tzdata" // The image has no zones, and a schedule may name one.

	"github.com/robfig/cron/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/backup"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/reconciler"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/ssa"
)

// backUpIfDue makes one backup for however many times were missed.
func (r *Reconciler) backUpIfDue(ctx context.Context, s *scope, backups []v1alpha1.NestedBackup) error {
	schedule, err := parseSchedule(s.cp.Spec.Backup.Schedule)
	if err != nil {
		return fmt.Errorf("spec.backup.schedule: %w", err)
	}
	status := &s.cp.Status
	due := schedule.Next(reconciler.Latest(status.LastScheduledAt, s.cp.InUseSince()).UTC())
	if due.IsZero() {
		return errors.New("spec.backup.schedule: it is never due")
	}
	name := s.cluster.Name + due.UTC().Format("-20060102-150405")
	if slices.ContainsFunc(backups, func(b v1alpha1.NestedBackup) bool { return b.Name == name }) {
		// It was made, and the status that said so was lost.
		status.LastScheduledAt = metav1.NewTime(due)
		return r.backUpIfDue(ctx, s, backups)
	}
	s.RecheckAt(due)
	if due.After(s.Now) || backup.InProgress(backups) || !ptr.Deref(status.Initialization.ControlPlaneInitialized, false) || status.Restore.Active() {
		return nil
	}
	// A sleeping tenant's data does not change, and copies of it would push out older backups.
	if status.AsleepSince.IsZero() || !status.LastBackupAt.After(status.AsleepSince.Time) {
		b := &v1alpha1.NestedBackup{ObjectMeta: metav1.ObjectMeta{Namespace: s.cp.Namespace, Name: name}}
		b.Spec.ClusterName, b.Labels = s.cluster.Name, s.cp.ClaimLabels()
		b.Labels[keys.Scheduled] = "true"
		if filter, ok := s.cp.Labels[clusterv1.WatchLabel]; ok {
			b.Labels[clusterv1.WatchLabel] = filter
		}
		if err := r.Client.Create(ctx, b, ssa.FieldManager); client.IgnoreAlreadyExists(err) != nil {
			return err
		}
	}
	status.LastScheduledAt = s.Timestamp()
	return nil
}

func parseSchedule(text string) (cron.Schedule, error) {
	// The library panics on a zone with nothing after it.
	if text = strings.TrimSpace(text); strings.Contains(text, "TZ=") && !strings.Contains(text, " ") {
		return nil, errors.New("it has only a zone")
	}
	return cron.ParseStandard(text)
}
