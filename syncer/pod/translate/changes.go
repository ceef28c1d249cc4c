package translate

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
)

// Digests record the parts of a pod as they were last sent. A webhook in the super cluster may have changed any of
// them on the copy, and to undo that would restart a container.
type Digests struct {
	Placement, Images, Resources string
}

// Sent returns the digests on a copy.
func Sent(below *corev1.Pod) Digests {
	parts := append(strings.Split(below.Annotations[keys.Hash], "."), "", "")
	return Digests{Placement: parts[0], Images: parts[1], Resources: parts[2]}
}

func (d Digests) String() string { return d.Placement + "." + d.Images + "." + d.Resources }

func (d Digests) with(original *corev1.Pod) Digests {
	var images []string
	resources := []*corev1.ResourceRequirements{original.Spec.Resources}
	for _, c := range slices.Concat(original.Spec.InitContainers, original.Spec.Containers) {
		images, resources = append(images, c.Image), append(resources, &c.Resources)
	}
	d.Images, d.Resources = engine.Hash(images), engine.Hash(resources)
	return d
}

// Resized returns the copy with the original's resources, or nil if those are as they were sent.
func Resized(original, below *corev1.Pod) *corev1.Pod {
	if sent := Sent(below); sent.with(original).Resources == sent.Resources {
		return nil
	}
	changed := below.DeepCopy()
	changed.Spec.Resources = original.Spec.Resources
	pairContainers(original, changed, func(from, to *corev1.Container) {
		to.Resources, to.ResizePolicy = from.Resources, from.ResizePolicy
	})
	return changed
}

// Updated returns the copy with all that a plain update may change. It records a resize as done if resized says so.
func Updated(s engine.Settings, original, below *corev1.Pod, resized bool) *corev1.Pod {
	changed, meta := below.DeepCopy(), Metadata(s, original)
	sent := Sent(below)
	now := sent.with(original)
	if !resized {
		now.Resources = sent.Resources
	}
	meta.Annotations[keys.Hash] = now.String()
	engine.MergeMetadata(changed, &meta)

	if now.Images != sent.Images {
		pairContainers(original, changed, func(from, to *corev1.Container) { to.Image = from.Image })
	}
	// A deadline may only be set or shortened.
	if want, have := original.Spec.ActiveDeadlineSeconds, below.Spec.ActiveDeadlineSeconds; want != nil && (have == nil || *want < *have) {
		changed.Spec.ActiveDeadlineSeconds = want
	}
	for _, toleration := range s.Policy.Tolerations(original.Spec.Tolerations) {
		changed.Spec.Tolerations = tolerating(changed.Spec.Tolerations, toleration)
	}
	return changed
}

// tolerating adds a toleration or changes its time, which is all that a pod allows.
func tolerating(all []corev1.Toleration, want corev1.Toleration) []corev1.Toleration {
	if slices.ContainsFunc(all, func(have corev1.Toleration) bool { return equality.Semantic.DeepEqual(have, want) }) {
		return all
	}
	if i := slices.IndexFunc(all, func(have corev1.Toleration) bool { return have.MatchToleration(&want) }); i >= 0 {
		all[i] = want
		return all
	}
	return append(all, want)
}

// Debugged returns the copy with the original's new ephemeral containers, or nil if there are none.
func Debugged(original, below *corev1.Pod) *corev1.Pod {
	added := slices.DeleteFunc(EphemeralContainers(original), func(c corev1.EphemeralContainer) bool {
		return slices.ContainsFunc(below.Spec.EphemeralContainers, func(have corev1.EphemeralContainer) bool { return have.Name == c.Name })
	})
	if len(added) == 0 {
		return nil
	}
	changed := below.DeepCopy()
	changed.Spec.EphemeralContainers = append(changed.Spec.EphemeralContainers, added...)
	return changed
}

func pairContainers(original, below *corev1.Pod, visit func(from, to *corev1.Container)) {
	for _, from := range slices.Concat(original.Spec.InitContainers, original.Spec.Containers) {
		for to := range containers(&below.Spec) {
			if to.Name == from.Name {
				visit(&from, to)
			}
		}
	}
}
