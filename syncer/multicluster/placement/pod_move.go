package placement

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/targetcluster"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/pod"
)

// maxMoveDelay bounds the waits of a pod that has tried every cluster, which grow with its age.
const maxMoveDelay = 5 * time.Minute

// mayMove reports whether there is a cluster to move a pod to, or the pod asks for one that does not exist.
func mayMove(s *engine.Session, original *corev1.Pod) bool {
	return len(s.Clusters().Targets()) > 0 || strings.HasPrefix(placementAnnotation(s, original), infrav1.PlaceTargetPrefix)
}

// move hands over a pod that has no copy here, if it belongs in another cluster. Stuck says that it has waited here long enough.
func (p podPlacer) move(ctx context.Context, s *engine.Session, pending pod.Pending, stuck bool) (moved bool, err error) {
	original := pending.Original
	if !mayMove(s, original) {
		return false, nil
	}
	candidates, err := candidateClusters(s, original, pending.Placement)
	if err != nil {
		return false, err
	}
	here, history := s.TargetName, targetcluster.PlacementHistoryOf(original)
	// A copy from an earlier assignment to this cluster says nothing about this one.
	if last := pending.Copy; last != nil && !stuck && last.CreationTimestamp.Add(s.Policy.MoveAfter()).After(history.Since) {
		left, unschedulable := timeUntilMove(s, original, last)
		stuck = unschedulable && left <= 0
	}
	spread := s.Policy.Placement.Targets.Policy == infrav1.SpreadTargets
	switch {
	case !slices.Contains(candidates, here):
	case stuck:
		candidates, history.Exhausted = nextClusters(s, original, candidates)
	case !spread || len(history.Targets) > 0 || len(candidates) == 1:
		return false, nil
	}
	if len(candidates) == 0 {
		return false, nil
	}
	next := candidates[0]
	if spread && !history.Exhausted {
		next = p.spreader.pick(s, original, candidates)
	}
	if len(history.Targets) == 0 && stuck {
		history = history.Append(here)
	}
	return true, podAssignment.handOver(ctx, s, original, withHistory(s, original, history.Append(next)))
}

// nextClusters returns where a pod that has found no room here may go next, and whether it has then tried every cluster.
func nextClusters(s *engine.Session, original *corev1.Pod, candidates []string) (next []string, exhausted bool) {
	here, history := s.TargetName, targetcluster.PlacementHistoryOf(original)
	others := slices.DeleteFunc(slices.Clone(candidates), func(cluster string) bool { return cluster == here })
	if untried := slices.DeleteFunc(slices.Clone(others), func(cluster string) bool { return slices.Contains(history.Targets, cluster) }); len(untried) > 0 {
		return untried, history.Exhausted
	}
	// Only the home cluster has cells.
	where, _ := s.Policy.ChoosePlacement(placementAnnotation(s, original))
	if where == infrav1.PlaceBurst && s.InTarget() && original.Spec.NodeName == "" && len(claimsOf(s, original)) == 0 && suits(s, engine.Home, original) {
		return []string{engine.Home}, true
	}
	// The history begins with the cluster that was tried longest ago.
	slices.SortFunc(others, func(a, b string) int {
		return cmp.Compare(slices.Index(history.Targets, a), slices.Index(history.Targets, b))
	})
	return others, true
}

// timeUntilMove returns how much longer a pod stays where the scheduler has found no node for its copy. A copy for which
// other pods are being preempted is not unschedulable.
func timeUntilMove(s *engine.Session, original, copied *corev1.Pod) (left time.Duration, unschedulable bool) {
	c, _ := podspec.Condition(copied, corev1.PodScheduled)
	history, wait := targetcluster.PlacementHistoryOf(original), s.Policy.MoveAfter()
	if history.Exhausted {
		wait = max(wait, min(history.Since.Sub(original.CreationTimestamp.Time)/2, maxMoveDelay))
	}
	return c.LastTransitionTime.Add(wait).Sub(s.Clock().Now()), c.Reason == corev1.PodReasonUnschedulable && copied.Status.NominatedNodeName == ""
}
