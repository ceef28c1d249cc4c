package pod

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/targetcluster"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/pod/podtranslate"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

const (
	// settlePatience is the least time that a target has to start a tenant's DNS, or to take its claims.
	settlePatience = time.Minute
	// slowestMove bounds the waits of a pod that has been everywhere, which grow with its age.
	slowestMove = 5 * time.Minute
)

// wanders reports whether anything could take the pod from the home cluster, or ask for that in vain.
func wanders(s *engine.Session, pod *corev1.Pod) bool {
	return len(s.Clusters().Targets()) > 0 || strings.HasPrefix(asked(s, pod), infrav1.PlaceTargetPrefix)
}

// route passes a pod that has no copy here on to another cluster, if it belongs there. Stuck says that it has waited
// here long enough.
func (r *reconciler) route(ctx context.Context, s *engine.Session, pod *corev1.Pod, placement podtranslate.Placement, stuck bool) (passed bool, err error) {
	// The trail of a pod that has fallen to the home cluster must say so, in case its Target is added again.
	if trail := targetcluster.PlacementHistoryOf(pod); trail.AssignedCluster() != s.TargetName && !s.InTarget() {
		return true, record(ctx, s, pod, trail.Append(""))
	}
	if !wanders(s, pod) {
		return false, nil
	}
	open, err := clusters(s, pod, placement)
	if err != nil {
		return false, err
	}
	here, trail := s.TargetName, targetcluster.PlacementHistoryOf(pod)
	// The copy of an earlier visit says nothing of this one.
	if last := r.tombstones.lastCopy(s, pod); last != nil && !stuck && last.CreationTimestamp.Add(s.Policy.MoveAfter()).After(trail.Since) {
		left, waiting := movesIn(s, pod, last)
		stuck = waiting && left <= 0
	}
	spread := s.Policy.Placement.Targets.Policy == infrav1.SpreadTargets
	switch {
	case !slices.Contains(open, here):
	case stuck:
		open, trail.Exhausted = onward(s, pod, open)
	case !spread || len(trail.Targets) > 0 || len(open) == 1:
		return false, nil
	}
	if len(open) == 0 {
		return false, nil
	}
	next := open[0]
	if spread && !trail.Exhausted {
		next = r.spreader.pick(s, pod, open)
	}
	if len(trail.Targets) == 0 && stuck {
		trail = trail.Append(here)
	}
	return true, pass(ctx, s, pod, trail.Append(next))
}

// onward returns where a pod that has found no room here may go next, and whether it has then been everywhere.
func onward(s *engine.Session, pod *corev1.Pod, open []string) (next []string, exhausted bool) {
	here, trail := s.TargetName, targetcluster.PlacementHistoryOf(pod)
	others := slices.DeleteFunc(slices.Clone(open), func(cluster string) bool { return cluster == here })
	if untried := slices.DeleteFunc(slices.Clone(others), func(cluster string) bool { return slices.Contains(trail.Targets, cluster) }); len(untried) > 0 {
		return untried, trail.Exhausted
	}
	if where, _ := s.Policy.ChoosePlacement(asked(s, pod)); where == infrav1.PlaceBurst && s.InTarget() && pod.Spec.NodeName == "" && len(claimsOf(s, pod)) == 0 && suits(s, "", pod) {
		return []string{""}, true
	}
	// The trail has first the one that was tried longest ago.
	slices.SortFunc(others, func(a, b string) int {
		return cmp.Compare(slices.Index(trail.Targets, a), slices.Index(trail.Targets, b))
	})
	return others, true
}

// pass records the pod's next holder, which then makes the copy.
func pass(ctx context.Context, s *engine.Session, pod *corev1.Pod, trail targetcluster.PlacementHistory) error {
	// A request that timed out may have made a copy all the same.
	below, exists, err := resources.Pods.In(s.Super).Fetch(ctx, s.Namespace(pod.Namespace), pod.Name)
	if err != nil {
		return err
	}
	if exists && translate.IsCopy(below, pod) {
		return fmt.Errorf("%w for the pod's copy to go", engine.ErrWait)
	}
	return record(ctx, s, pod, trail)
}

func record(ctx context.Context, s *engine.Session, pod *corev1.Pod, trail targetcluster.PlacementHistory) error {
	changed := pod.DeepCopy()
	trail.Since = time.Now()
	setCondition(&changed.Status, trail.Condition())
	_, err := resources.Pods.In(s.Tenant).PatchItems(ctx, pod, changed, "status")
	return err
}

// leaves reports whether a copy that has no node is to be deleted so that its pod can move, and whether this is the last
// cluster that the pod has to try. If it is to move later, it comes back then.
func leaves(s *engine.Session, pod, below *corev1.Pod, placement podtranslate.Placement) (leave, last bool) {
	if !wanders(s, pod) {
		return false, true
	}
	open, err := clusters(s, pod, placement)
	if err != nil || !slices.Contains(open, s.TargetName) {
		return true, false
	}
	next, _ := onward(s, pod, open)
	left, waiting := movesIn(s, pod, below)
	if len(next) == 0 || !waiting {
		return false, len(next) == 0
	}
	if left > 0 {
		s.EnqueueAfter(resources.Pods.Key(pod.Namespace, pod.Name), left)
	}
	return left <= 0, false
}

// movesIn returns how much longer a pod waits where a scheduler has found no node for its copy. One for which others
// are being preempted has found one.
func movesIn(s *engine.Session, pod, below *corev1.Pod) (left time.Duration, waiting bool) {
	c, _ := podspec.Condition(below, corev1.PodScheduled)
	trail, wait := targetcluster.PlacementHistoryOf(pod), s.Policy.MoveAfter()
	if trail.Exhausted {
		wait = max(wait, min(trail.Since.Sub(pod.CreationTimestamp.Time)/2, slowestMove))
	}
	return time.Until(c.LastTransitionTime.Add(wait)), c.Reason == corev1.PodReasonUnschedulable && below.Status.NominatedNodeName == ""
}

// obstructs is false for a lost race, and for what a quota or the profile would refuse anywhere.
func obstructs(err error) bool {
	_, anywhere := errors.AsType[policy.Refusal](err)
	return err != nil && !anywhere && !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) && !errors.Is(err, context.Canceled)
}

// stalled reports whether a target has kept a pod waiting, or failed it, for so long that another may try.
func stalled(s *engine.Session, pod *corev1.Pod, err error) bool {
	if !obstructs(err) {
		return false
	}
	left := time.Until(targetcluster.PlacementHistoryOf(pod).Since.Add(max(s.Policy.MoveAfter(), settlePatience)))
	if left > 0 {
		s.EnqueueAfter(resources.Pods.Key(pod.Namespace, pod.Name), left)
	}
	return left <= 0
}
