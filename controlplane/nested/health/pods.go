// Package health says how a StatefulSet's pods are doing and why they are not ready, and turns that into conditions. It
// does no I/O.
package health

import (
	"cmp"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
)

// Counts sums up a set of pods.
type Counts struct {
	Total, Ready, UpToDate int32
	// Serving is the newest version of a ready pod.
	Serving string
	// Versions is sorted, oldest first.
	Versions []clusterv1.StatusVersion
}

// Count reads the pods themselves, as the StatefulSet's status lags behind them and counts a terminating pod as ready.
func Count(set *appsv1.StatefulSet, pods []corev1.Pod) Counts {
	var counts Counts
	byVersion := map[string]int32{}
	for i := range pods {
		pod := &pods[i]
		counts.Total++
		if podspec.Ready(pod) {
			counts.Ready++
		}
		if UpToDate(set, pod) {
			counts.UpToDate++
		}
		if _, err := version.ParseSemantic(pod.Annotations[keys.Version]); err == nil {
			byVersion[pod.Annotations[keys.Version]]++
			if podspec.Ready(pod) {
				counts.Serving = Newer(counts.Serving, pod.Annotations[keys.Version])
			}
		}
	}
	for _, v := range slices.SortedFunc(maps.Keys(byVersion), compareVersions) {
		counts.Versions = append(counts.Versions, clusterv1.StatusVersion{Version: v, Replicas: byVersion[v]})
	}
	return counts
}

// Exit returns how a container last ended, or nil if it runs or never has.
func Exit(pod *corev1.Pod, container string) *corev1.ContainerStateTerminated {
	for _, c := range pod.Status.ContainerStatuses {
		if c.Name == container && c.State.Running == nil {
			return cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated)
		}
	}
	return nil
}

// UpToDate reports whether the pod was made from the set's template. The hash shows our own changes at once; the
// revision shows everyone's, once the StatefulSet's controller has seen them.
func UpToDate(set *appsv1.StatefulSet, pod *corev1.Pod) bool {
	if pod.Annotations[keys.Hash] != set.Spec.Template.Annotations[keys.Hash] {
		return false
	}
	known := set.Status.UpdateRevision != "" && set.Status.ObservedGeneration == set.Generation
	return !known || pod.Labels[appsv1.StatefulSetRevisionLabel] == set.Status.UpdateRevision
}

func condition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	for _, c := range pod.Status.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return corev1.PodCondition{}
}

// Newer returns the newer of two versions, either of which may be empty.
func Newer(a, b string) string {
	if a == "" || (b != "" && compareVersions(a, b) < 0) {
		return b
	}
	return a
}

func compareVersions(a, b string) int {
	order, _ := version.MustParseSemantic(a).Compare(b) // Both have been parsed before.
	return order
}
