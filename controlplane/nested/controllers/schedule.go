package controllers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // The image has no zones, and a schedule may name one.

	"github.com/robfig/cron/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/backup"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/lookup"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/health"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/requeue"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/ssa"
)

const (
	defaultKeep = 7
	// keepFailed is how many failed scheduled backups are left to look at.
	keepFailed = 3
)

// scheduleBackups makes the backup that is due and deletes old ones. A fault here holds up nothing else.
func (r *controlPlaneReconciler) scheduleBackups(ctx context.Context, s *scope) error {
	backups, err := backup.List(ctx, r.Client, client.ObjectKey{Namespace: s.cp.Namespace, Name: s.tenant.Cluster}, lookup.TenantID(s.nestedCluster))
	if err != nil {
		return err
	}
	for _, b := range backups {
		s.backingUp = s.backingUp || !b.Finished()
		if b.Status.CompletedAt.After(s.cp.Status.LastBackupAt.Time) {
			s.cp.Status.LastBackupAt = b.Status.CompletedAt
		}
	}
	var problem health.Problem
	last := slices.IndexFunc(backups, func(b v1alpha1.NestedBackup) bool { return b.Finished() })
	if last >= 0 && backups[last].Status.Phase == v1alpha1.BackupFailed {
		problem = health.Problem{Reason: string(v1alpha1.BackupFailed), Message: backups[last].Name + ": " + conditions.GetMessage(&backups[last], v1alpha1.ReadyCondition)}
	}
	if obstacle := s.backupObstacle(); obstacle.Reason != "" {
		// The NestedCluster's status is not watched.
		s.recheckAt(s.now.Add(time.Minute))
		problem = obstacle
	} else if settings := s.cp.Spec.Backup; settings != nil && settings.Schedule != "" {
		err := cmp.Or(r.backUpIfDue(ctx, s, backups), r.prune(ctx, s, backups))
		if requeue.IsStale(err) {
			return err
		}
		problem = cmp.Or(health.FromError(err), problem)
	}
	switch _, others := backup.BySeries(backups); {
	case last < 0 && problem.Reason == "":
		conditions.Delete(s.cp, v1alpha1.BackedUpCondition)
	case problem.Reason == "" && len(others) > 0:
		conditions.Set(s.cp, metav1.Condition{
			Type: v1alpha1.BackedUpCondition, Status: metav1.ConditionTrue, Reason: v1alpha1.BackedUpCondition,
			Message: health.Clip("etcd's data was replaced. The backups of other data stay until you delete them: " + strings.Join(others, ", ")),
		})
	default:
		health.SetCondition(s.cp, v1alpha1.BackedUpCondition, problem)
	}
	return nil
}

// backupObstacle returns why the schedule is to neither take nor delete backups.
func (s *scope) backupObstacle() health.Problem {
	settings := s.cp.Spec.Backup
	if settings == nil {
		return health.Problem{}
	}
	if err := settings.Storage.CheckWritable(); err != nil {
		return health.Problem{Reason: v1alpha1.NoEncryptionKeyReason, Message: "No backup is taken or deleted. spec.backup.storage: " + err.Error()}
	}
	if s.nestedCluster != nil && conditions.GetReason(s.nestedCluster, infrav1.ReadyCondition) == infrav1.ReplacedReason {
		return health.Problem{
			Reason:  v1alpha1.ClusterReplacedReason,
			Message: "The schedule takes and deletes no backup, as etcd is empty, older or another cluster's. Restore a backup, or accept the loss as the NestedCluster says",
		}
	}
	return health.Problem{}
}

// backUpIfDue makes one backup for however many times were missed.
func (r *controlPlaneReconciler) backUpIfDue(ctx context.Context, s *scope, backups []v1alpha1.NestedBackup) error {
	schedule, err := parseSchedule(s.cp.Spec.Backup.Schedule)
	if err != nil {
		return fmt.Errorf("spec.backup.schedule: %w", err)
	}
	status := &s.cp.Status
	due := schedule.Next(latest(status.LastScheduledAt, s.cp.CreationTimestamp).UTC())
	if due.IsZero() {
		return errors.New("spec.backup.schedule: it is never due")
	}
	name := s.tenant.Cluster + due.UTC().Format("-20060102-150405")
	if slices.ContainsFunc(backups, func(b v1alpha1.NestedBackup) bool { return b.Name == name }) {
		// It was made, and the status that said so was lost.
		status.LastScheduledAt = metav1.NewTime(due)
		return r.backUpIfDue(ctx, s, backups)
	}
	s.recheckAt(due)
	if due.After(s.now) || s.backingUp || !s.initialized() || s.restoring() {
		return nil
	}
	// A sleeping tenant's data does not change, and copies of it would push out older backups.
	if !s.asleep() || !status.LastBackupAt.After(status.AsleepSince.Time) {
		b := &v1alpha1.NestedBackup{ObjectMeta: s.ownObject(name)}
		b.Spec.ClusterName, b.Labels = s.tenant.Cluster, map[string]string{keys.Scheduled: "true"}
		if filter, ok := s.cp.Labels[clusterv1.WatchLabel]; ok {
			b.Labels[clusterv1.WatchLabel] = filter
		}
		if err := r.Client.Create(ctx, b, ssa.FieldManager); client.IgnoreAlreadyExists(err) != nil {
			return err
		}
	}
	status.LastScheduledAt = s.stamp()
	return nil
}

func parseSchedule(text string) (cron.Schedule, error) {
	// The library panics on a zone with nothing after it.
	if text = strings.TrimSpace(text); strings.Contains(text, "TZ=") && !strings.Contains(text, " ") {
		return nil, errors.New("it has only a zone")
	}
	return cron.ParseStandard(text)
}

// prune deletes the scheduled backups beyond those to keep. Only then do they get the policy that deletes an archive, so
// deleting a namespace deletes none.
func (r *controlPlaneReconciler) prune(ctx context.Context, s *scope, newestFirst []v1alpha1.NestedBackup) error {
	completed, _ := backup.BySeries(newestFirst)
	// A tenant that comes back has the keep of an old backup, and may yet need another. It first takes one of its own.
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
// does not know yet, and one which was refused, as for a missing key.
func (r *controlPlaneReconciler) awaitsRestore(ctx context.Context, b *v1alpha1.NestedBackup) (bool, error) {
	planes := &v1alpha1.NestedControlPlaneList{}
	err := r.Client.List(ctx, planes, client.InNamespace(b.Namespace))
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

func latest(a, b metav1.Time) metav1.Time {
	if a.After(b.Time) {
		return a
	}
	return b
}
