package podtranslate

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/cellrequest"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

// Resized returns the copy with the original's resources, or nil if those are as they were sent.
func Resized(original, copied *corev1.Pod) *corev1.Pod {
	sent, now := Sent(copied).resources, resourceDigests(original)
	if slices.Equal(sent, now) {
		return nil
	}
	changed := copied.DeepCopy()
	if original.Spec.Resources != nil {
		changed.Spec.Resources = cmp.Or(changed.Spec.Resources, &corev1.ResourceRequirements{})
		resize(changed.Spec.Resources, *original.Spec.Resources, copied.Status.QOSClass)
	}
	pairChanged(original, changed, sent, now, func(from, to *corev1.Container) {
		resize(&to.Resources, from.Resources, copied.Status.QOSClass)
		to.ResizePolicy = from.ResizePolicy
	})
	return changed
}

// resize keeps what the profile or the super cluster has defaulted, as a resize may remove nothing. A defaulted limit
// follows a changed request as far as it must for the copy to be valid and to keep its QoS class.
func resize(have *corev1.ResourceRequirements, want corev1.ResourceRequirements, class corev1.PodQOSClass) {
	for name, request := range want.Requests {
		_, stated := want.Limits[name]
		switch limit, limited := have.Limits[name]; {
		case stated || !limited || request.Equal(have.Requests[name]):
		case class == corev1.PodQOSGuaranteed:
			have.Limits[name] = request
		case limit.Cmp(request) <= 0:
			higher := request.DeepCopy()
			higher.Add(leastSteps[name])
			have.Limits[name] = higher
		}
	}
	have.Requests, have.Limits = overlay(have.Requests, want.Requests), overlay(have.Limits, want.Limits)
}

// leastSteps keep a limit above its request, and so a pod Burstable.
var leastSteps = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1m"), corev1.ResourceMemory: resource.MustParse("1Mi")}

func overlay(have, want corev1.ResourceList) corev1.ResourceList {
	if have == nil {
		return maps.Clone(want)
	}
	maps.Copy(have, want)
	return have
}

// Updated returns the copy with all that a plain update may change. It records a resize as done if resized says so.
// The result shares all else with the copy, as it is made at each reconcile and seldom differs.
func Updated(s translate.Settings, original, copied *corev1.Pod, resized bool) *corev1.Pod {
	changed, meta := new(*copied), Metadata(s, original)
	changed.Labels, changed.Annotations = maps.Clone(copied.Labels), maps.Clone(copied.Annotations)
	changed.Spec.InitContainers, changed.Spec.Containers = slices.Clone(copied.Spec.InitContainers), slices.Clone(copied.Spec.Containers)
	changed.Spec.EphemeralContainers = slices.Clone(copied.Spec.EphemeralContainers)
	sent := Sent(copied)
	now := digests(s, original, meta, sent.Placement)
	if !resized {
		now.resources = sent.resources
	}
	if now.metadata != sent.metadata {
		keepSyncerAnnotations(&meta, copied)
		translate.MergeMetadata(changed, &meta)
	}
	metav1.SetMetaDataAnnotation(&changed.ObjectMeta, keys.Hash, now.String())
	pairChanged(original, changed, sent.images, now.images, func(from, to *corev1.Container) { to.Image = from.Image })
	// A deadline may only be set or shortened.
	if want, have := original.Spec.ActiveDeadlineSeconds, copied.Spec.ActiveDeadlineSeconds; want != nil && (have == nil || *want < *have) {
		changed.Spec.ActiveDeadlineSeconds = want
	}
	if now.tolerations != sent.tolerations {
		changed.Spec.Tolerations = tolerating(slices.Clone(copied.Spec.Tolerations), s.Policy.Tolerations(original.Spec.Tolerations))
	}
	return changed
}

// Differs reports whether a pod that Updated returned has anything to send. It looks only at what an update may change.
func Differs(updated, copied *corev1.Pod) bool {
	sameImage := func(a, b corev1.Container) bool { return a.Image == b.Image }
	sameToleration := func(a, b corev1.Toleration) bool {
		return a.MatchToleration(&b) && ptr.Equal(a.TolerationSeconds, b.TolerationSeconds)
	}
	return !maps.Equal(updated.Labels, copied.Labels) || !maps.Equal(updated.Annotations, copied.Annotations) ||
		!slices.EqualFunc(updated.Spec.InitContainers, copied.Spec.InitContainers, sameImage) ||
		!slices.EqualFunc(updated.Spec.Containers, copied.Spec.Containers, sameImage) ||
		!slices.EqualFunc(updated.Spec.Tolerations, copied.Spec.Tolerations, sameToleration) ||
		!ptr.Equal(updated.Spec.ActiveDeadlineSeconds, copied.Spec.ActiveDeadlineSeconds)
}

// tolerating adds tolerations or changes their times, which is all that a pod allows.
func tolerating(all, wanted []corev1.Toleration) []corev1.Toleration {
	among := func(list []corev1.Toleration, one corev1.Toleration) bool {
		return slices.ContainsFunc(list, func(other corev1.Toleration) bool { return equality.Semantic.DeepEqual(one, other) })
	}
	for _, want := range wanted {
		if among(all, want) {
			continue
		}
		if i := slices.IndexFunc(all, func(have corev1.Toleration) bool { return have.MatchToleration(&want) && !among(wanted, have) }); i >= 0 {
			all[i] = want
		} else {
			all = append(all, want)
		}
	}
	return all
}

// NewEphemeralContainers returns the original's ephemeral containers that the copy lacks.
func NewEphemeralContainers(original, copied *corev1.Pod) []corev1.EphemeralContainer {
	return slices.DeleteFunc(slices.Clone(original.Spec.EphemeralContainers), func(c corev1.EphemeralContainer) bool {
		return slices.ContainsFunc(copied.Spec.EphemeralContainers, func(have corev1.EphemeralContainer) bool { return have.Name == c.Name })
	})
}

// WithEphemeralContainer returns the copy with one more of the original's ephemeral containers.
func WithEphemeralContainer(copied *corev1.Pod, container corev1.EphemeralContainer) *corev1.Pod {
	added := &corev1.PodSpec{EphemeralContainers: []corev1.EphemeralContainer{*container.DeepCopy()}}
	rewriteReferences(added)
	changed := copied.DeepCopy()
	changed.Spec.EphemeralContainers = append(changed.Spec.EphemeralContainers, added.EphemeralContainers...)
	return changed
}

// pairChanged visits each container whose digest is not the one sent, with its copy.
func pairChanged(original, copied *corev1.Pod, sent, now []string, visit func(from, to *corev1.Container)) {
	for i, from := range lastingContainers(original) {
		if i < len(sent) && sent[i] == now[i] {
			continue
		}
		for to := range podspec.Containers(&copied.Spec) {
			if to.Name == from.Name {
				visit(&from, to)
			}
		}
	}
}

// keepSyncerAnnotations copies the keys that say what has become of a copy. They never follow the original's.
func keepSyncerAnnotations(meta *metav1.ObjectMeta, copied *corev1.Pod) {
	for _, key := range append([]string{keys.CellServices, keys.CellIsolated}, cellrequest.Annotations...) {
		if value, ok := copied.Annotations[key]; ok {
			meta.Annotations[key] = value
		}
	}
	if value, ok := copied.Labels[keys.Overdue]; ok {
		meta.Labels[keys.Overdue] = value
	}
}
