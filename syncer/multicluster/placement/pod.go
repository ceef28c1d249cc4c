package placement

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/targetcluster"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/pod"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

// podAssignment keeps a pod's assigned cluster in its placement history.
var podAssignment = assignment[*corev1.Pod]{
	resource:   resources.Pods,
	clusterOf:  OfPod,
	blocks:     func(stored, original *corev1.Pod) bool { return translate.IsCopy(stored, original) },
	errBlocked: fmt.Errorf("%w for the pod's copy to go", engine.ErrWait),
	contests:   func(_ *engine.Session, stored, original *corev1.Pod) bool { return translate.IsCopy(stored, original) },
	write:      patchPodStatus,
}

func patchPodStatus(ctx context.Context, s *engine.Session, original, changed *corev1.Pod) error {
	_, err := resources.Pods.In(s.Tenant).PatchItems(ctx, original, changed, "status")
	return err
}

// withHistory returns the pod with a placement history whose last entry begins now.
func withHistory(s *engine.Session, original *corev1.Pod, history targetcluster.PlacementHistory) *corev1.Pod {
	changed := original.DeepCopy()
	history.Since = s.Clock().Now()
	history.Record(&changed.Status)
	return changed
}

// podPlacer is the [pod.Placer] of the home cluster. [targetPodPlacer] extends it.
type podPlacer struct {
	pod.SingleCluster
	spreader *spreader
}

// Owns implements [pod.Placer].
func (podPlacer) Owns(s *engine.Session, original *corev1.Pod) bool { return OwnsPod(s, original) }

// Adopt repairs the placement history of a pod whose copy has a node here, as after a restore.
func (podPlacer) Adopt(ctx context.Context, s *engine.Session, original, copied *corev1.Pod) (bool, error) {
	if original.Spec.NodeName != "" || podspec.Finished(original) || copied.Spec.NodeName == "" || copied.DeletionTimestamp != nil {
		return false, nil
	}
	return podAssignment.adopt(ctx, s, original, withHistory(s, original, targetcluster.PlacementHistoryOf(original).Append(s.TargetName)))
}

// BeforeCreate hands a pod over if it belongs in another cluster.
func (p podPlacer) BeforeCreate(ctx context.Context, s *engine.Session, pending pod.Pending) (bool, error) {
	// The history of a pod whose Target is gone must name the home cluster, in case the Target is added again.
	if history := targetcluster.PlacementHistoryOf(pending.Original); history.AssignedCluster() != engine.Home {
		return false, podAssignment.write(ctx, s, pending.Original, withHistory(s, pending.Original, history.Append(engine.Home)))
	}
	moved, err := p.move(ctx, s, pending, false)
	return !moved, err
}

// Create waits until no other cluster can have a copy of the pod.
func (podPlacer) Create(ctx context.Context, s *engine.Session, pending pod.Pending, create func(context.Context) error) error {
	err := checkOtherClusters(s, pending.Original)
	if err == nil {
		err = create(ctx)
	}
	// One of the pod's claims may be waiting for the same reason.
	if errors.Is(err, errNotHeardFrom) && !engine.Refused(err) {
		return errors.Join(err, showWait(ctx, s, pending.Original, err))
	}
	return err
}

// OnUnschedulable has a pod leave once it has waited long enough. If it is to leave later, it is enqueued for then.
func (podPlacer) OnUnschedulable(s *engine.Session, pending pod.Pending) pod.Verdict {
	original := pending.Original
	if !mayMove(s, original) {
		return pod.Stay
	}
	candidates, err := candidateClusters(s, original, pending.Placement)
	if err != nil || !slices.Contains(candidates, s.TargetName) {
		return pod.Leave
	}
	if next, _ := nextClusters(s, original, candidates); len(next) == 0 {
		return pod.Stay
	}
	left, unschedulable := timeUntilMove(s, original, pending.Copy)
	switch {
	case !unschedulable:
		return pod.Wait
	case left > 0:
		s.EnqueueAfter(resources.Pods.Key(original.Namespace, original.Name), left)
		return pod.Wait
	}
	return pod.Leave
}

// checkOtherClusters has a pod wait for an earlier pod of its name in any cluster that answers, and for [awaitTargets].
func checkOtherClusters(s *engine.Session, original *corev1.Pod) error {
	if len(s.Clusters().Targets()) == 0 {
		return nil
	}
	for _, other := range s.Sessions().Synced() {
		if _, exists := resources.Pods.In(other.Super).Get(s.Namespace(original.Namespace), original.Name); exists && other != s {
			return pod.ErrPredecessor
		}
	}
	return awaitTargets(s, original)
}

// enqueueSuccessor wakes a pod that may be waiting in another cluster for a copy of its name to go.
func enqueueSuccessor(s *engine.Session, c engine.Change[*corev1.Pod]) {
	if c.Gone && len(s.Clusters().Targets()) > 0 {
		s.Sessions().Enqueue(resources.Pods.Key(c.Old.Annotations[keys.Namespace], c.Old.Name))
	}
}
