package podtranslate

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
)

func TestOnlyADroppedSecurityFieldRefusesAPod(t *testing.T) {
	pod := newPod()
	pod.Spec.HostUsers, pod.Spec.SecurityContext = new(false), &corev1.PodSecurityContext{SupplementalGroupsPolicy: new(corev1.SupplementalGroupsPolicyStrict)}
	pod.Spec.Volumes = projecting(corev1.VolumeProjection{ServiceAccountToken: &corev1.ServiceAccountTokenProjection{Path: "token", User: new(int64(7))}})
	main := &pod.Spec.Containers[0]
	main.Lifecycle, main.SecurityContext = &corev1.Lifecycle{StopSignal: new(corev1.SIGUSR1)}, &corev1.SecurityContext{RunAsUser: new(int64(7))}
	main.VolumeMounts = []corev1.VolumeMount{{Name: "v", MountPath: "/v", BindMountOptions: []string{"noexec"}}}

	for path, drop := range map[string]func(*corev1.PodSpec){
		"spec.hostUsers": func(s *corev1.PodSpec) { s.HostUsers = nil },
		"spec.securityContext.supplementalGroupsPolicy":           func(s *corev1.PodSpec) { s.SecurityContext = &corev1.PodSecurityContext{} },
		"spec.containers[main].securityContext.runAsUser":         func(s *corev1.PodSpec) { s.Containers[0].SecurityContext = nil },
		"spec.containers[main].volumeMounts[v].bindMountOptions":  func(s *corev1.PodSpec) { s.Containers[0].VolumeMounts[0].BindMountOptions = nil },
		"spec.volumes[v].projected.sources[].secret.items[].user": func(s *corev1.PodSpec) { s.Volumes[0].Projected.Sources[0].Secret.Items[0].User = nil },
	} {
		copied := copyOf(hardened, pod)
		drop(&copied.Spec)
		NewWithT(t).Expect(CheckSecurity(hardened, pod, copied)).To(MatchError(ContainSubstring("drops " + path + ", and")))
	}

	copied := copyOf(hardened, pod)
	copied.Spec.Containers[0].Lifecycle, copied.Spec.Containers[0].SecurityContext.RunAsUser = nil, new(int64(1000))
	copied.Spec.Containers = append([]corev1.Container{{Name: "injected"}}, copied.Spec.Containers...)
	NewWithT(t).Expect(CheckSecurity(hardened, pod, copied)).To(Succeed())
}

func TestADroppedDefaultIsNoLoss(t *testing.T) {
	g, plain := NewWithT(t), newPod()
	plain.Spec.SecurityContext, plain.Spec.Containers[0].SecurityContext = &corev1.PodSecurityContext{}, &corev1.SecurityContext{}
	plain.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "v", MountPath: "/a"}, {Name: "v", MountPath: "/b"}}
	copied, pod := copyOf(hardened, plain), plain.DeepCopy()
	pod.Spec.HostUsers, pod.Spec.ShareProcessNamespace = new(true), new(false)
	pod.Spec.SecurityContext = &corev1.PodSecurityContext{
		SupplementalGroupsPolicy: new(corev1.SupplementalGroupsPolicyMerge), FSGroupChangePolicy: new(corev1.FSGroupChangeAlways), RunAsNonRoot: new(false),
	}
	main := &pod.Spec.Containers[0]
	main.SecurityContext = &corev1.SecurityContext{
		ProcMount: new(corev1.DefaultProcMount), Privileged: new(false), AllowPrivilegeEscalation: new(true), ReadOnlyRootFilesystem: new(false),
	}
	main.VolumeMounts[1].RecursiveReadOnly = new(corev1.RecursiveReadOnlyDisabled)
	g.Expect(CheckSecurity(hardened, pod, copied)).To(Succeed())
	g.Expect(Dropped(hardened, pod, copied)).To(BeEmpty())

	main.SecurityContext.AllowPrivilegeEscalation, main.VolumeMounts[0].RecursiveReadOnly = new(false), new(corev1.RecursiveReadOnlyEnabled)
	g.Expect(CheckSecurity(hardened, pod, copied)).To(MatchError(And(ContainSubstring("allowPrivilegeEscalation"), ContainSubstring("recursiveReadOnly"))))
}

func TestAnyCopyCanBeHeldAndKeepsItsSecurityFields(t *testing.T) {
	forRandomPods(t, func(g *WithT, pod *corev1.Pod) {
		copied := copyOf(trusted, pod)
		Hold(copied)
		g.Expect(Held(copied)).To(BeTrue())
		g.Expect(CheckSecurity(trusted, pod, copied)).To(Succeed())
	})
}

func TestOnlyAMountedTokenHoldsACopy(t *testing.T) {
	g, pod := NewWithT(t), newPod()
	g.Expect(HasSecurityFields(&copyOf(hardened, pod).Spec)).To(BeFalse(), "a plain pod would cost another write")
	pod.Spec.Volumes = projecting(corev1.VolumeProjection{ServiceAccountToken: &corev1.ServiceAccountTokenProjection{Path: "token"}})
	g.Expect(Held(copyOf(hardened, pod))).To(BeFalse())
	pod.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "v", MountPath: "/v"}}
	copied := copyOf(hardened, pod)
	Hold(copied)
	g.Expect(copied).To(Equal(copyOf(hardened, pod)))
}
