// Package podspec answers what several parts ask about a pod.
package podspec

import (
	"iter"

	corev1 "k8s.io/api/core/v1"
)

// Containers yields the init, regular and ephemeral containers.
func Containers(spec *corev1.PodSpec) iter.Seq[*corev1.Container] {
	return func(yield func(*corev1.Container) bool) {
		for _, list := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
			for i := range list {
				if !yield(&list[i]) {
					return
				}
			}
		}
		for i := range spec.EphemeralContainers {
			if !yield((*corev1.Container)(&spec.EphemeralContainers[i].EphemeralContainerCommon)) {
				return
			}
		}
	}
}

// Projections yields the sources of the projected volumes.
func Projections(spec *corev1.PodSpec) iter.Seq[*corev1.VolumeProjection] {
	return func(yield func(*corev1.VolumeProjection) bool) {
		for _, volume := range spec.Volumes {
			if volume.Projected == nil {
				continue
			}
			for i := range volume.Projected.Sources {
				if !yield(&volume.Projected.Sources[i]) {
					return
				}
			}
		}
	}
}
