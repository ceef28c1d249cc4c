package integration

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	podkind "github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/pod"
)

func podRefused(text string) OmegaMatcher {
	return podCondition(corev1.PodScheduled, HaveField("Reason", engine.RefusedReason), HaveField("Message", ContainSubstring(text)))
}

func TestPodRefusedByTheProfileTakesNothingDown(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	pod := s.podReading("web", "settings")
	pod.Spec.HostPID = true
	s.above.create(&corev1.Secret{ObjectMeta: s.above.named("settings")}, pod)
	await[*corev1.Pod](s.above, "web", podRefused("hostPID"))
	s.Expect(s.warnings("web")()).To(ConsistOf(ContainSubstring("hostPID")))
	s.Expect(absent[*corev1.Pod](s.below, "web")()).To(BeTrue())
	s.Expect(absent[*corev1.Secret](s.below, "settings")()).To(BeTrue())
}

func TestPodRefusedByTheSuperClusterRunsOnceItMay(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	none := corev1.ResourceList{corev1.ResourcePods: resource.MustParse("0")}
	quota := &corev1.ResourceQuota{ObjectMeta: s.below.named("limit"), Spec: corev1.ResourceQuotaSpec{Hard: none}}
	s.below.create(quota)
	change(s.below, "limit", func(q *corev1.ResourceQuota) { q.Status = corev1.ResourceQuotaStatus{Hard: none, Used: none} }, "status")
	s.Eventually(s.below.podAdmitted).Should(MatchError(ContainSubstring("exceeded quota")))

	s.above.create(s.pod("web"))
	await[*corev1.Pod](s.above, "web", podRefused("exceeded quota"))
	s.Expect(s.warnings("web")()).To(ConsistOf(ContainSubstring("exceeded quota")))
	s.below.remove(quota)
	await[*corev1.Pod](s.below, "web")
	await[*corev1.Pod](s.above, "web", Not(podRefused("")))
}

func TestPodFieldTooNewForTheSuperClusterIsShown(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	pod := s.pod("new")
	pod.Spec.OS = &corev1.PodOS{Name: corev1.Linux}
	pod.Spec.Containers[0].Lifecycle = &corev1.Lifecycle{StopSignal: new(corev1.SIGUSR1)}
	s.run(pod, "192.0.2.10")
	named := ContainSubstring("spec.containers[main].lifecycle")
	await[*corev1.Pod](s.above, "new", podCondition(podkind.FieldsDropped, HaveField("Message", named)))
	s.Expect(s.warnings("new")()).To(ConsistOf(named))

	plain := s.podWithToken("plain")
	plain.Spec.Subdomain = "peers"
	s.run(plain, "192.0.2.11")
	s.Expect(get[*corev1.Pod](s.above, "plain")()).NotTo(podCondition(podkind.FieldsDropped))
}

func TestPodLeavesAForeignPodOfItsNameAlone(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	foreign, pod := s.pod("web"), s.pod("web")
	foreign.Namespace = s.below.namespace
	s.below.create(foreign)
	s.above.create(pod)
	await[*corev1.Pod](s.above, "web", podRefused(`has a Pod "web" of its own`))
	s.above.remove(pod)
	s.Consistently(get[*corev1.Pod](s.below, "web")).Should(HaveField("ResourceVersion", foreign.ResourceVersion))
}

func TestPodThatNamesAForeignSecretIsHeld(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	plain := &corev1.Secret{ObjectMeta: s.below.named("plain")}
	labelled := &corev1.Secret{ObjectMeta: s.below.named("labelled")}
	labelled.Labels = await[*corev1.Namespace](s.below, s.below.namespace).Labels
	s.below.create(plain, labelled)
	for _, foreign := range []*corev1.Secret{plain, labelled} {
		s.above.create(s.podReading(foreign.Name, foreign.Name))
		await[*corev1.Pod](s.above, foreign.Name, podRefused("of its own"))
		s.Expect(absent[*corev1.Pod](s.below, foreign.Name)()).To(BeTrue())
		s.Expect(get[*corev1.Secret](s.below, foreign.Name)()).To(HaveField("ResourceVersion", foreign.ResourceVersion))
	}
}

// podAdmitted asks, by a dry run, whether admission has caught up with a change.
func (s side) podAdmitted() error {
	return s.Create(s.ctx, &corev1.Pod{
		ObjectMeta: s.named("probe"), Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "app:1"}}},
	}, client.DryRunAll)
}
