// Package backupschedule creates the NestedBackups that spec.backup.schedule asks for, prunes old ones, and reports on a
// control plane's backups in its status.
package backupschedule

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/conditions"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/backup"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/enqueue"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/lookup"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/reconciler"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/health"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/requeue"
)

// Reconciler owns a NestedControlPlane's status.lastBackupAt and status.lastScheduledAt, and its BackedUp condition.
type Reconciler struct {
	reconciler.Base
}

// scope is the state of one reconcile.
type scope struct {
	reconciler.Timer
	cp      *v1alpha1.NestedControlPlane
	cluster *clusterv1.Cluster
	// nestedCluster is the Cluster's NestedCluster, if it has one.
	nestedCluster *infrav1.NestedCluster
}

// SetupWithManager adds the controller to a manager.
func (r *Reconciler) SetupWithManager(mgr ctrl.Manager) error {
	mapper := enqueue.Mapper{Client: r.Client}
	nestedClusterChanged := predicate.Or[client.Object](enqueue.IgnoreStatusChanges, predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		return dataReplaced(e.ObjectOld.(*infrav1.NestedCluster)) != dataReplaced(e.ObjectNew.(*infrav1.NestedCluster))
	}})
	return ctrl.NewControllerManagedBy(mgr).
		Named("nestedcontrolplane-backupschedule").
		For(&v1alpha1.NestedControlPlane{}).
		Watches(&v1alpha1.NestedBackup{}, handler.EnqueueRequestsFromMapFunc(mapper.ForBackup)).
		Watches(&infrav1.NestedCluster{}, handler.EnqueueRequestsFromMapFunc(mapper.ForClusterLabel), builder.WithPredicates(nestedClusterChanged)).
		Watches(&clusterv1.Cluster{}, handler.EnqueueRequestsFromMapFunc(enqueue.ForCluster), builder.WithPredicates(enqueue.IgnoreStatusChanges)).
		WithOptions(requeue.ControllerOptions(r.Concurrency)).
		Complete(r)
}

// Reconcile implements reconcile.Reconciler.
func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	cp, cluster, err := lookup.RunningControlPlane(ctx, r.Base, r.Client, req.NamespacedName)
	if cp != nil && hasSchedule(cp) {
		// On a stale read a backup could be taken twice, or pruned under a keep that has been raised.
		cp, cluster, err = lookup.RunningControlPlane(ctx, r.Base, r.Live, req.NamespacedName)
	}
	if cp == nil {
		return ctrl.Result{}, err
	}
	s := &scope{Timer: reconciler.NewTimer(r.Clock.Now()), cp: cp, cluster: cluster}
	if s.nestedCluster, err = lookup.NestedCluster(ctx, r.Client, cluster); err != nil {
		return ctrl.Result{}, err
	}
	before := cp.DeepCopy()
	if err := r.scheduleBackups(ctx, s); err != nil {
		return requeue.After(0, err)
	}
	return requeue.After(s.Delay(), r.PatchStatus(ctx, before, cp))
}

func hasSchedule(cp *v1alpha1.NestedControlPlane) bool {
	return cp.Spec.Backup != nil && cp.Spec.Backup.Schedule != ""
}

// scheduleBackups makes the backup that is due and deletes old ones. A failure of either shows in the BackedUp condition.
func (r *Reconciler) scheduleBackups(ctx context.Context, s *scope) error {
	backups, err := backup.List(ctx, r.Client, client.ObjectKeyFromObject(s.cluster), lookup.TenantID(s.nestedCluster))
	if err != nil {
		return err
	}
	for _, b := range backups {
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
		// A NestedCluster without its Cluster's label triggers no reconcile.
		s.RecheckAfter(time.Minute)
		problem = obstacle
	} else if hasSchedule(s.cp) {
		err := cmp.Or(r.backUpIfDue(ctx, s, backups), r.prune(ctx, s, backups))
		if requeue.IsStale(err) {
			return err
		}
		if err != nil {
			// No event says that the cause has gone.
			s.RecheckAfter(time.Minute)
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

// dataReplaced reports whether the syncer has found etcd empty, older or another cluster's.
func dataReplaced(nested *infrav1.NestedCluster) bool {
	return nested != nil && conditions.GetReason(nested, infrav1.ReadyCondition) == infrav1.ReplacedReason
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
	if dataReplaced(s.nestedCluster) {
		return health.Problem{
			Reason:  v1alpha1.ClusterReplacedReason,
			Message: "The schedule takes and deletes no backup, as etcd is empty, older or another cluster's. Restore a backup, or accept the loss as the NestedCluster says",
		}
	}
	return health.Problem{}
}
