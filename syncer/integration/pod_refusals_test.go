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

func TestPodRefusedByTheProfileHasNothingCopied(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	pod := s.podReading("web", "settings")
	pod.Spec.HostPID = true
	s.inTenant.create(&corev1.Secret{ObjectMeta: s.inTenant.named("settings")}, pod)
	await[*corev1.Pod](s.inTenant, "web", podRefused("hostPID"))
	s.Expect(s.warnings("web")()).To(ConsistOf(ContainSubstring("hostPID")))
	s.Expect(absent[*corev1.Pod](s.inSuper, "web")()).To(BeTrue())
	s.Expect(absent[*corev1.Secret](s.inSuper, "settings")()).To(BeTrue())
}

func TestPodRefusedByTheSuperClusterRunsOnceItMay(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	none := corev1.ResourceList{corev1.ResourcePods: resource.MustParse("0")}
	quota := &corev1.ResourceQuota{ObjectMeta: s.inSuper.named("limit"), Spec: corev1.ResourceQuotaSpec{Hard: none}}
	s.inSuper.create(quota)
	change(s.inSuper, "limit", func(q *corev1.ResourceQuota) { q.Status = corev1.ResourceQuotaStatus{Hard: none, Used: none} }, "status")
	s.Eventually(s.inSuper.podAdmitted).Should(MatchError(ContainSubstring("exceeded quota")))

	s.inTenant.create(s.pod("web"))
	await[*corev1.Pod](s.inTenant, "web", podRefused("exceeded quota"))
	s.Expect(s.warnings("web")()).To(ConsistOf(ContainSubstring("exceeded quota")))
	s.inSuper.remove(quota)
	await[*corev1.Pod](s.inSuper, "web")
	await[*corev1.Pod](s.inTenant, "web", Not(podRefused("")))
}

func TestPodFieldTooNewForTheSuperClusterIsShown(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	pod := s.pod("new")
	pod.Spec.OS = &corev1.PodOS{Name: corev1.Linux}
	pod.Spec.Containers[0].Lifecycle = &corev1.Lifecycle{StopSignal: new(corev1.SIGUSR1)}
	s.run(pod, "192.0.2.10")
	named := ContainSubstring("spec.containers[main].lifecycle")
	await[*corev1.Pod](s.inTenant, "new", podCondition(podkind.FieldsDropped, HaveField("Message", named)))
	s.Expect(s.warnings("new")()).To(ConsistOf(named))

	plain := s.podWithToken("plain")
	plain.Spec.Subdomain = "peers"
	s.run(plain, "192.0.2.11")
	s.Expect(get[*corev1.Pod](s.inTenant, "plain")()).NotTo(podCondition(podkind.FieldsDropped))
}

func TestPodLeavesAForeignPodOfItsNameAlone(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	foreign, pod := s.pod("web"), s.pod("web")
	foreign.Namespace = s.inSuper.namespace
	s.inSuper.create(foreign)
	s.inTenant.create(pod)
	await[*corev1.Pod](s.inTenant, "web", podRefused(`has a Pod "web" of its own`))
	s.inTenant.remove(pod)
	s.Consistently(get[*corev1.Pod](s.inSuper, "web")).Should(HaveField("ResourceVersion", foreign.ResourceVersion))
}

func TestPodThatNamesAForeignSecretIsHeld(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	plain := &corev1.Secret{ObjectMeta: s.inSuper.named("plain")}
	labelled := &corev1.Secret{ObjectMeta: s.inSuper.named("labelled")}
	labelled.Labels = await[*corev1.Namespace](s.inSuper, s.inSuper.namespace).Labels
	s.inSuper.create(plain, labelled)
	for _, foreign := range []*corev1.Secret{plain, labelled} {
		s.inTenant.create(s.podReading(foreign.Name, foreign.Name))
		await[*corev1.Pod](s.inTenant, foreign.Name, podRefused("of its own"))
		s.Expect(absent[*corev1.Pod](s.inSuper, foreign.Name)()).To(BeTrue())
		s.Expect(get[*corev1.Secret](s.inSuper, foreign.Name)()).To(HaveField("ResourceVersion", foreign.ResourceVersion))
	}
}

// podAdmitted asks, by a dry run, whether admission has caught up with a change.
func (s side) podAdmitted() error {
	return s.Create(s.ctx, &corev1.Pod{
		ObjectMeta: s.named("probe"), Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "app:1"}}},
	}, client.DryRunAll)
}
