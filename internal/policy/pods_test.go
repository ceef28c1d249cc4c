package policy

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
)

func TestOnlyTheTrustedProfileAdmitsPodsThatReachTheNode(t *testing.T) {
	g, profiles := NewWithT(t), infrav1.ShippedProfiles()
	privileged := &corev1.SecurityContext{Privileged: new(true)}
	volume := func(source corev1.VolumeSource) corev1.PodSpec {
		return corev1.PodSpec{Volumes: []corev1.Volume{{VolumeSource: source}}}
	}
	for want, spec := range map[string]corev1.PodSpec{
		"hostPath":         volume(corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{}}),
		"spec.volumes[0]":  volume(corev1.VolumeSource{NFS: &corev1.NFSVolumeSource{}}),
		"hostPort":         {Containers: []corev1.Container{{Ports: []corev1.ContainerPort{{HostPort: 80}}}}},
		"runtimeClassName": {RuntimeClassName: new("other")},
		`"setup"`:          {InitContainers: []corev1.Container{{Name: "setup", SecurityContext: privileged}}},
		`"debug"`: {EphemeralContainers: []corev1.EphemeralContainer{{
			EphemeralContainerCommon: corev1.EphemeralContainerCommon{Name: "debug", SecurityContext: privileged},
		}}},
	} {
		g.Expect(For(&profiles[0]).CheckPod(&corev1.Pod{Spec: spec})).To(MatchError(ContainSubstring(want)))
		g.Expect(For(&profiles[1]).CheckPod(&corev1.Pod{Spec: spec})).To(Succeed())
	}
	g.Expect(Policy{}.Level()).To(BeEquivalentTo("restricted"))
}
