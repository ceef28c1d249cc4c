package podtranslate

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/targetcluster"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

// superConditions are set by the super cluster's scheduler, kubelet and evictions. All others are the tenant's.
var superConditions = []corev1.PodConditionType{
	corev1.PodScheduled, corev1.PodReadyToStartContainers, corev1.PodInitialized, corev1.ContainersReady, corev1.PodReady,
	corev1.PodResizePending, corev1.PodResizeInProgress, corev1.AllContainersRestarting, corev1.DisruptionTarget,
}

// Status returns the original's status as its copy's implies. Current says that the copy has all of the original's spec.
func Status(s translate.Settings, original, copied *corev1.Pod, current bool) corev1.PodStatus {
	status := *copied.Status.DeepCopy()
	status.QOSClass, status.NominatedNodeName = original.Status.QOSClass, original.Status.NominatedNodeName
	reword := func(message *string) { *message = Message(s, original.Namespace, copied.UID, original.UID, *message) }
	// The two pods count their generations apart. Only "the latest" means the same on both sides.
	generation := func(observed, earlier int64) int64 {
		if current && observed != 0 && observed == copied.Generation {
			return original.Generation
		}
		return earlier
	}
	reword(&status.Message)
	status.ObservedGeneration = generation(status.ObservedGeneration, original.Status.ObservedGeneration)

	status.Conditions = slices.DeleteFunc(status.Conditions, func(c corev1.PodCondition) bool { return !slices.Contains(superConditions, c.Type) })
	for i := range status.Conditions {
		c := &status.Conditions[i]
		earlier, _ := podspec.Condition(original, c.Type)
		reword(&c.Message)
		if s.InTarget() && c.Type == corev1.PodScheduled && c.Message != "" {
			c.Message = targetcluster.Placement(s.TargetName) + ": " + c.Message
		}
		c.ObservedGeneration = generation(c.ObservedGeneration, earlier.ObservedGeneration)
	}
	status.Conditions = mergeConditions(original.Status.Conditions, status.Conditions)

	status.InitContainerStatuses = ownStatuses(status.InitContainerStatuses, original.Spec.InitContainers)
	status.ContainerStatuses = ownStatuses(status.ContainerStatuses, original.Spec.Containers)
	status.EphemeralContainerStatuses = slices.DeleteFunc(status.EphemeralContainerStatuses, func(cs corev1.ContainerStatus) bool {
		return !slices.ContainsFunc(original.Spec.EphemeralContainers, func(c corev1.EphemeralContainer) bool { return c.Name == cs.Name })
	})
	for _, statuses := range [][]corev1.ContainerStatus{status.InitContainerStatuses, status.ContainerStatuses, status.EphemeralContainerStatuses} {
		for i := range statuses {
			cs := &statuses[i]
			cs.VolumeMounts = slices.DeleteFunc(cs.VolumeMounts, func(m corev1.VolumeMountStatus) bool { return mapping.IsOwn(m.Name) })
			if cs.State.Waiting != nil {
				reword(&cs.State.Waiting.Message)
			}
		}
	}
	hideHelper(&status)
	return status
}

// ownStatuses leaves out the containers that the syncer or a webhook of the super cluster added.
func ownStatuses(statuses []corev1.ContainerStatus, own []corev1.Container) []corev1.ContainerStatus {
	return slices.DeleteFunc(statuses, func(cs corev1.ContainerStatus) bool {
		return !slices.ContainsFunc(own, func(c corev1.Container) bool { return c.Name == cs.Name })
	})
}

// hideHelper keeps the syncer's init container's name out of the Initialized condition.
func hideHelper(status *corev1.PodStatus) {
	for i, c := range status.Conditions {
		if c.Type == corev1.PodInitialized && c.Message != "" {
			status.Conditions[i].Message = strings.NewReplacer(mapping.HelperContainer+" ", "", mapping.HelperContainer, "").Replace(c.Message)
		}
	}
}

// mergeConditions keeps the order of the tenant's list, so that nothing is written for order alone.
func mergeConditions(original, copied []corev1.PodCondition) []corev1.PodCondition {
	var merged []corev1.PodCondition
	for _, have := range original {
		i := slices.IndexFunc(copied, func(c corev1.PodCondition) bool { return c.Type == have.Type })
		switch {
		case i >= 0:
			if have.Type == corev1.PodScheduled && have.Status == copied[i].Status {
				copied[i].LastTransitionTime = have.LastTransitionTime
			}
			merged, copied = append(merged, copied[i]), slices.Delete(copied, i, i+1)
		case keptInTenant(have):
			merged = append(merged, have)
		}
	}
	return append(merged, copied...)
}

// keptInTenant reports whether a condition that the copy lacks stays on the original. The tenant too binds and evicts.
func keptInTenant(c corev1.PodCondition) bool {
	if c.Type == corev1.PodScheduled {
		return c.Reason != engine.RefusedReason
	}
	return c.Type == corev1.DisruptionTarget || !slices.Contains(superConditions, c.Type)
}

// Gated returns the copy with the conditions of the original's readiness gates, or nil if it has them.
func Gated(original, copied *corev1.Pod) *corev1.Pod {
	var changed *corev1.Pod
	for _, gate := range original.Spec.ReadinessGates {
		want, wanted := podspec.Condition(original, gate.ConditionType)
		have, had := podspec.Condition(copied, gate.ConditionType)
		if slices.Contains(superConditions, gate.ConditionType) || wanted == had && want.Status == have.Status {
			continue
		}
		if changed == nil {
			changed = copied.DeepCopy()
		}
		changed.Status.Conditions = slices.DeleteFunc(changed.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == gate.ConditionType })
		if wanted {
			want.ObservedGeneration = 0
			changed.Status.Conditions = append(changed.Status.Conditions, want)
		}
	}
	return changed
}
