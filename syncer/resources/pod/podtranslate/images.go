package podtranslate

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

// pullAlways has the registry check the pod's credentials. Layers that the node has are not fetched again.
func pullAlways(spec *corev1.PodSpec) {
	for c := range podspec.Containers(spec) {
		c.ImagePullPolicy = corev1.PullAlways
	}
	for _, volume := range spec.Volumes {
		if volume.Image != nil {
			volume.Image.PullPolicy = corev1.PullAlways
		}
	}
}

func sharesImages(s translate.Settings, copied *corev1.Pod) bool {
	return !s.Policy.PullsAlways() || copied.Spec.NodeName == names.CellNode || copied.Spec.NodeSelector[keys.CellNode] != ""
}

// Pulled returns an ephemeral container with the pull policy that the profile demands.
func Pulled(s translate.Settings, copied *corev1.Pod, debugger corev1.EphemeralContainer) corev1.EphemeralContainer {
	if !sharesImages(s, copied) {
		debugger.ImagePullPolicy = corev1.PullAlways
	}
	return debugger
}

// KeepImages takes a new image back out of what Updated returned, if the copy is from before its profile demanded a pull
// policy, which cannot be changed.
func KeepImages(s translate.Settings, updated, copied *corev1.Pod) (refusal error) {
	if sharesImages(s, copied) {
		return nil
	}
	before := slices.Collect(podspec.Containers(&copied.Spec))
	for i, c := range slices.Collect(podspec.Containers(&updated.Spec)) {
		if c.Image != before[i].Image && c.ImagePullPolicy != corev1.PullAlways {
			c.Image, refusal = before[i].Image, s.Policy.Forbid("image", "a new image in a pod that is older than the profile; replace the pod")
		}
	}
	if refusal != nil {
		digests := Sent(updated)
		digests.images = Sent(copied).images
		updated.Annotations[keys.Hash] = digests.String()
	}
	return refusal
}
