package podtranslate

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

// Digests record the parts of a pod as they were last sent. A webhook in the super cluster may have changed any of
// them on the copy, and to undo that would restart a container or never end.
type Digests struct {
	Placement string
	// images and resources have one digest for each container. The pod's own resources come last.
	images, resources     []string
	metadata, tolerations string
}

// Sent returns the digests on a copy.
func Sent(copied *corev1.Pod) Digests {
	parts := append(strings.Split(copied.Annotations[keys.Hash], "."), "", "", "", "")
	return Digests{
		Placement: parts[0], images: strings.Split(parts[1], ","), resources: strings.Split(parts[2], ","),
		metadata: parts[3], tolerations: parts[4],
	}
}

func (d Digests) String() string {
	return strings.Join([]string{d.Placement, strings.Join(d.images, ","), strings.Join(d.resources, ","), d.metadata, d.tolerations}, ".")
}

func digests(s translate.Settings, original *corev1.Pod, meta metav1.ObjectMeta, placement string) Digests {
	d := Digests{
		Placement: placement, resources: resourceDigests(original),
		metadata:    translate.Hash([]map[string]string{translate.WithFirstShard(meta.Labels), meta.Annotations}),
		tolerations: translate.Hash(s.Policy.Tolerations(original.Spec.Tolerations)),
	}
	for _, c := range lastingContainers(original) {
		d.images = append(d.images, translate.Hash(c.Image))
	}
	return d
}

func resourceDigests(original *corev1.Pod) []string {
	var all []string
	for _, c := range lastingContainers(original) {
		all = append(all, translate.Hash(corev1.Container{Resources: c.Resources, ResizePolicy: c.ResizePolicy}))
	}
	return append(all, translate.Hash(original.Spec.Resources))
}

// lastingContainers are those that a pod has from its creation, always in the same order.
func lastingContainers(pod *corev1.Pod) []corev1.Container {
	return slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers)
}
