package integration

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	podkind "github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/pod"
)

func TestPodMetadataStaysLiveAndForeignKeysSurvive(t *testing.T) {
	t.Parallel()
	s := newSpace(t, trusted)
	pod := s.pod("web")
	pod.Labels, pod.Annotations = map[string]string{"old": "1"}, map[string]string{"old": "1"}
	s.run(pod, "192.0.2.10")
	change(s.inSuper, "web", func(p *corev1.Pod) { p.Labels["cni"], p.Annotations["cni"] = "theirs", "theirs" })
	change(s.inTenant, "web", func(p *corev1.Pod) {
		p.Labels = map[string]string{"new": "2", keys.Tenant: hardened.ID, "argocd.argoproj.io/instance": "x"}
		p.Annotations = p.Labels
	})
	live := SatisfyAll(HaveKey("new"), HaveKey("cni"), Not(HaveKey("old")), Not(HaveKey("argocd.argoproj.io/instance")))
	copied := await[*corev1.Pod](s.inSuper, "web", HaveField("Labels", live), HaveField("Annotations", live))
	s.Expect(copied.Labels).To(HaveKeyWithValue(keys.Tenant, trusted.ID))
}

func TestPodMutableFieldsAreFollowed(t *testing.T) {
	t.Parallel()
	s := newSpace(t, trusted)
	s.run(s.pod("web"), "192.0.2.10")
	toleration := corev1.Toleration{Key: "spot", Operator: corev1.TolerationOpExists}
	original := change(s.inTenant, "web", func(p *corev1.Pod) {
		p.Spec.Containers[0].Image, p.Spec.ActiveDeadlineSeconds = "app:2", new(int64(60))
		p.Spec.Tolerations = append(p.Spec.Tolerations, toleration)
	})
	await[*corev1.Pod](s.inSuper, "web",
		HaveField("Spec.Containers", ConsistOf(HaveField("Image", "app:2"))),
		HaveField("Spec.ActiveDeadlineSeconds", HaveValue(BeEquivalentTo(60))),
		HaveField("Spec.Tolerations", ContainElement(toleration)),
	)
	s.Expect(get[*corev1.Pod](s.inTenant, "web")()).To(HaveField("Status.ObservedGeneration", BeNumerically("<", original.Generation)))
	change(s.inSuper, "web", func(p *corev1.Pod) { p.Status.ObservedGeneration = p.Generation }, "status")
	await[*corev1.Pod](s.inTenant, "web", HaveField("Status.ObservedGeneration", original.Generation))
}

func TestPodIsResizedBesideTheHostsHelper(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	size := func(cpu string) corev1.ResourceRequirements {
		amounts := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse("8Mi")}
		return corev1.ResourceRequirements{Requests: amounts, Limits: amounts}
	}
	pod := s.pod("db-0")
	pod.Spec.Subdomain, pod.Spec.Containers[0].Resources = "db", size("1")
	copied := s.run(pod, "192.0.2.10")
	s.Expect(copied.Status.QOSClass).To(Equal(corev1.PodQOSGuaranteed))
	// A kubelet shows that it can resize by reporting resources.
	change(s.inSuper, "db-0", func(p *corev1.Pod) { p.Status.ContainerStatuses[0].Resources = new(size("1")) }, "status")
	await[*corev1.Pod](s.inTenant, "db-0", HaveField("Status.ContainerStatuses", ConsistOf(HaveField("Resources", Not(BeNil())))))

	change(s.inTenant, "db-0", func(p *corev1.Pod) { p.Spec.Containers[0].Resources = size("2") }, "resize")
	await[*corev1.Pod](s.inSuper, "db-0", HaveField("UID", copied.UID), HaveField("Spec.Containers", ConsistOf(HaveField("Resources", size("2")))))
}

func TestPodGetsTheEphemeralContainersThatTheProfileAllows(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	s.inTenant.create(&corev1.Secret{ObjectMeta: s.inTenant.named("tools")})
	s.run(s.pod("web"), "192.0.2.10")
	debug := func(c corev1.EphemeralContainerCommon) {
		change(s.inTenant, "web", func(p *corev1.Pod) {
			p.Spec.EphemeralContainers = append(p.Spec.EphemeralContainers, corev1.EphemeralContainer{EphemeralContainerCommon: c})
		}, "ephemeralcontainers")
	}
	// The test's tenant allows privilege, as a real one's admin can.
	debug(corev1.EphemeralContainerCommon{Name: "root", Image: "sh", SecurityContext: &corev1.SecurityContext{Privileged: new(true)}})
	await[*corev1.Pod](s.inTenant, "web", podCondition(podkind.ChangeRefused, HaveField("Message", ContainSubstring("privileged"))))
	s.Expect(s.warnings("web")()).To(ContainElement(ContainSubstring("privileged")))

	debug(corev1.EphemeralContainerCommon{Name: "plain", Image: "sh", EnvFrom: s.podReading("", "tools").Spec.Containers[0].EnvFrom})
	await[*corev1.Pod](s.inSuper, "web", HaveField("Spec.EphemeralContainers", ConsistOf(HaveField("Name", "plain"))))
	await[*corev1.Secret](s.inSuper, "tools")
}

func TestPodReadinessGateIsCopiedAndLeavesReadyAlone(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	const gate = "example.com/registered"
	pod := s.pod("web")
	pod.Spec.ReadinessGates = []corev1.PodReadinessGate{{ConditionType: gate}}
	s.run(pod, "192.0.2.10")
	change(s.inTenant, "web", func(p *corev1.Pod) {
		p.Status.Conditions = []corev1.PodCondition{{Type: gate, Status: corev1.ConditionTrue}}
	}, "status")
	for _, at := range []side{s.inSuper, s.inTenant} {
		await[*corev1.Pod](at, "web", podCondition(gate), podCondition(corev1.PodReady))
	}
}

func TestPodSchedulingGatesHoldUntilTheyAreRemoved(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	pod := s.pod("web")
	pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "example.com/queue"}}
	s.inTenant.create(pod)
	await[*corev1.Pod](s.inSuper, "web", HaveField("Spec.SchedulingGates", pod.Spec.SchedulingGates))
	change(s.inTenant, "web", func(p *corev1.Pod) { p.Spec.SchedulingGates = nil })
	await[*corev1.Pod](s.inSuper, "web", HaveField("Spec.SchedulingGates", BeEmpty()))
	s.schedule("web", "node-1")
	await[*corev1.Pod](s.inTenant, "web", podCondition(corev1.PodScheduled, HaveField("Status", corev1.ConditionTrue)))
}
