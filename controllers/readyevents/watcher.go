// Package readyevents records a Kubernetes event when the Ready condition of one of the provider's objects changes.
package readyevents

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/events"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/daemon"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/text"
)

// maxNote is under the API's limit for an event.
const maxNote = 1000

// routineReasons are the reasons for which an object is not ready although nothing is wrong.
var routineReasons = []string{
	infrav1.WaitingForClusterReason, infrav1.WaitingForControlPlaneReason, infrav1.StartingReason, infrav1.MovingReason, infrav1.AsleepReason,
	infrav1.RestoringReason, infrav1.DeletingReason, clusterv1.PausedReason, controlplanev1.WaitingForComponentReason, controlplanev1.StoppedReason,
	controlplanev1.ResizingReason, string(controlplanev1.BackupPending), string(controlplanev1.BackupRunning),
}

type conditioned interface {
	client.Object
	GetConditions() []metav1.Condition
}

// Watcher records an event when an object becomes ready, stops being ready, or gets another fault. A condition shows
// only the present, while events show the history. No event is recorded for a change while no manager leads.
type Watcher struct {
	Cache    cache.Cache
	Recorder events.EventRecorder
	Scope    daemon.Scope
}

// Start implements manager.Runnable.
func (w Watcher) Start(ctx context.Context) error {
	for _, kind := range []conditioned{
		&infrav1.NestedCluster{}, &infrav1.CellClass{}, &infrav1.Target{}, &controlplanev1.NestedControlPlane{}, &controlplanev1.NestedBackup{},
		&controlplanev1.NestedEtcd{}, &controlplanev1.NestedAPIServer{}, &controlplanev1.NestedControllerManager{}, &controlplanev1.NestedScheduler{},
	} {
		informer, err := w.Cache.GetInformer(ctx, kind, cache.BlockUntilSynced(false))
		if err == nil {
			_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{UpdateFunc: func(old, now any) { w.changed(old.(conditioned), now.(conditioned)) }})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w Watcher) changed(old, now conditioned) {
	before, after := meta.FindStatusCondition(old.GetConditions(), infrav1.ReadyCondition), meta.FindStatusCondition(now.GetConditions(), infrav1.ReadyCondition)
	if after == nil || before != nil && before.Reason == after.Reason || now.GetDeletionTimestamp() != nil || now.GetNamespace() != "" && !w.Scope.Has(now) {
		return
	}
	kind, note := corev1.EventTypeNormal, after.Message
	switch {
	case after.Status == metav1.ConditionTrue:
		note = "It is ready"
	case !slices.Contains(routineReasons, after.Reason):
		kind = corev1.EventTypeWarning
	case before == nil || before.Status != metav1.ConditionTrue:
		return
	}
	w.Recorder.Eventf(now, nil, kind, after.Reason, "Report", "%s", text.Clip(note, maxNote))
}
