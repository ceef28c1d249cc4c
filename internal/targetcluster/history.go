package targetcluster

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

// A placement history is stored as one pod condition for each cluster, in order. The condition's type names the cluster,
// and its status is True for the assigned cluster. Conditions are the only part of a pod that a controller can add to, that
// an apply or a replace does not touch, and that a copy of the pod's manifest does not inherit.
const (
	homeAssigned         = "super." + keys.Prefix + "Assigned"
	targetAssignedSuffix = ".target." + keys.Prefix + "Assigned"
)

// The reasons of those conditions, and of the Placed condition.
const (
	chosenReason    = "Chosen"
	exhaustedReason = "TriedEverywhere"
	movedReason     = "Moved"
)

// PlacementHistory lists the clusters that a tenant's pod has been assigned to. A pod that has only ever been in the home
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
	var history PlacementHistory
	var assigned []string
	for _, c := range pod.Status.Conditions {
		switch target, ok := targetOfCondition(c.Type); {
		case ok && c.Status == corev1.ConditionTrue:
			assigned = append(assigned, target)
			history.Exhausted, history.Since = c.Reason == exhaustedReason, c.LastTransitionTime.Time
		case ok:
			history.Targets = append(history.Targets, target)
		}
	}
	if old, ok := unmigratedHistory(pod, history.Since); ok {
		return old
	}
	if len(assigned) == 0 {
		return PlacementHistory{Since: pod.CreationTimestamp.Time}
	}
	history.Targets = append(history.Targets, assigned...)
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

// Record stores the history in a pod's status, in place of any other. It also sets the Placed condition, which says the
// same in one line for people to read.
func (t PlacementHistory) Record(status *corev1.PodStatus) {
	status.Conditions = slices.DeleteFunc(status.Conditions, func(c corev1.PodCondition) bool {
		_, stored := targetOfCondition(c.Type)
		return stored || c.Type == keys.Placed
	})
	summary := corev1.PodCondition{Type: keys.Placed, Status: corev1.ConditionTrue, Reason: chosenReason, LastTransitionTime: metav1.NewTime(t.Since)}
	if t.Exhausted {
		summary.Reason = exhaustedReason
	}
	placements := make([]string, len(t.Targets))
	for i, target := range t.Targets {
		c := summary
		c.Type, placements[i] = conditionType(target), Placement(target)
		if target != t.AssignedCluster() {
			c.Status, c.Reason = corev1.ConditionFalse, movedReason
		}
		status.Conditions = append(status.Conditions, c)
	}
	summary.Message = strings.Join(placements, ", ")
	status.Conditions = append(status.Conditions, summary)
}

func conditionType(target string) corev1.PodConditionType {
	if target == "" {
		return homeAssigned
	}
	return corev1.PodConditionType(target + targetAssignedSuffix)
}

// targetOfCondition is the reverse of conditionType. It is not ok for a condition of any other kind.
func targetOfCondition(of corev1.PodConditionType) (target string, ok bool) {
	if target, ok := strings.CutSuffix(string(of), targetAssignedSuffix); ok && target != "" {
		return target, true
	}
	return "", of == homeAssigned
}
