package podtranslate

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
)

var holdVolume = mapping.Own("start")

// RunsOnce reports whether the pod has a container that is not to be started again after it has succeeded.
func RunsOnce(pod *corev1.Pod) bool {
	return pod.Spec.RestartPolicy != corev1.RestartPolicyAlways || slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool {
		return c.RestartPolicy != nil && *c.RestartPolicy != corev1.ContainerRestartPolicyAlways
	})
}

// Hold keeps a new copy from starting until its TokenSecret exists. A copy that mounts a token needs no change.
func Hold(copied *corev1.Pod) {
	if Held(copied) {
		return
	}
	copied.Spec.Volumes = append(copied.Spec.Volumes, corev1.Volume{
		Name: holdVolume, VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: tokenSecretOf(copied)}},
	})
	// At the top, as no mount point can be made inside a read-only volume.
	first := &copied.Spec.Containers[0]
	first.VolumeMounts = append(first.VolumeMounts, corev1.VolumeMount{Name: holdVolume, MountPath: "/." + holdVolume, ReadOnly: true})
}

// Held reports whether a copy needs its TokenSecret to start. A kubelet starts no container until it has all the volumes
// that any of them mounts, and ignores the others.
func Held(copied *corev1.Pod) bool {
	secret := tokenSecretOf(copied)
	return slices.ContainsFunc(copied.Spec.Volumes, func(v corev1.Volume) bool { return reads(v, secret) && mounts(&copied.Spec, v.Name) })
}

func tokenSecretOf(copied *corev1.Pod) string {
	return TokenSecret(types.UID(copied.Annotations[keys.UID]))
}

func reads(v corev1.Volume, secret string) bool {
	if v.Projected == nil {
		return v.Secret != nil && v.Secret.SecretName == secret
	}
	return slices.ContainsFunc(v.Projected.Sources, func(p corev1.VolumeProjection) bool { return p.Secret != nil && p.Secret.Name == secret })
}

func mounts(spec *corev1.PodSpec, volume string) bool {
	for c := range podspec.Containers(spec) {
		if slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == volume }) {
			return true
		}
	}
	return false
}
