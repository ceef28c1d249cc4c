package targetcluster

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
)

// The reasons of a pod's Placed condition.
const (
	chosenReason    = "Chosen"
	exhaustedReason = "TriedEverywhere"
)

const historySeparator = ", "

// PlacementHistory lists the clusters that a tenant's pod has been assigned to. It is kept in a condition, which an
// apply does not touch and a copy of the pod's manifest does not inherit. A pod that has only ever been in the home
// cluster needs none.
type PlacementHistory struct {
	// Targets are in order, and "" is the home cluster. The last is the pod's assigned cluster.
	Targets []string
	// Exhausted says that each cluster has been tried.
	Exhausted bool
	// Since is when the pod was assigned to the last cluster.
	Since time.Time
}

// PlacementHistoryOf returns a pod's history, which is empty if none is recorded.
func PlacementHistoryOf(pod *corev1.Pod) PlacementHistory {
	c, ok := podspec.Condition(pod, keys.Placed)
	if !ok {
		return PlacementHistory{Since: pod.CreationTimestamp.Time}
	}
	history := PlacementHistory{Exhausted: c.Reason == exhaustedReason, Since: c.LastTransitionTime.Time}
	for placement := range strings.SplitSeq(c.Message, historySeparator) {
		target, _ := ParsePlacement(placement)
		history.Targets = append(history.Targets, target)
	}
	return history
}

// AssignedCluster returns the target that the pod is assigned to, or "" for the home cluster.
func (t PlacementHistory) AssignedCluster() string {
	if len(t.Targets) == 0 {
		return ""
	}
	return t.Targets[len(t.Targets)-1]
}

// Append returns the history with the target as its last entry. It lists no cluster twice.
func (t PlacementHistory) Append(target string) PlacementHistory {
	t.Targets = append(slices.DeleteFunc(slices.Clone(t.Targets), func(tried string) bool { return tried == target }), target)
	return t
}

// Condition returns the pod condition that stores the history.
func (t PlacementHistory) Condition() corev1.PodCondition {
	c := corev1.PodCondition{Type: keys.Placed, Status: corev1.ConditionTrue, Reason: chosenReason, LastTransitionTime: metav1.NewTime(t.Since)}
	if t.Exhausted {
		c.Reason = exhaustedReason
	}
	steps := make([]string, len(t.Targets))
	for i, target := range t.Targets {
		steps[i] = Placement(target)
	}
	c.Message = strings.Join(steps, historySeparator)
	return c
}

// Placement returns the placement that names a target, or with "" the home cluster.
func Placement(target string) string {
	if target == "" {
		return string(infrav1.PlaceSuper)
	}
	return infrav1.PlaceTargetPrefix + target
}

// ParsePlacement is the reverse of Placement. It is not ok for a placement that names no one cluster.
func ParsePlacement(placement string) (target string, ok bool) {
	if target, ok = strings.CutPrefix(placement, infrav1.PlaceTargetPrefix); ok && target != "" {
		return target, true
	}
	return "", placement == string(infrav1.PlaceSuper)
}
