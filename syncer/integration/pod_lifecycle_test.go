package integration

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

func podCondition(of corev1.PodConditionType, matchers ...OmegaMatcher) OmegaMatcher {
	return HaveField("Status.Conditions", ContainElement(SatisfyAll(HaveField("Type", of), SatisfyAll(matchers...))))
}

func podTerminating() OmegaMatcher { return HaveField("DeletionTimestamp", Not(BeNil())) }

// podKept returns a pod whose last status can still be read after its deletion, as a Job's can.
func (s *space) podKept(name string) *corev1.Pod {
	pod := s.pod(name)
	pod.Finalizers = []string{"example.com/kept"}
	return pod
}

func TestPodStatusIsSyncedWhileItTerminates(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	pod := s.podKept("web")
	copied := s.run(pod, "192.0.2.10")
	s.inTenant.remove(pod, client.GracePeriodSeconds(100))
	await[*corev1.Pod](s.inSuper, "web", podTerminating())
	s.inTenant.remove(pod, client.GracePeriodSeconds(5))
	await[*corev1.Pod](s.inSuper, "web", HaveField("DeletionGracePeriodSeconds", HaveValue(BeEquivalentTo(5))))

	change(s.inSuper, "web", func(p *corev1.Pod) { p.Status.Message = "stopping" }, "status")
	await[*corev1.Pod](s.inTenant, "web", HaveField("Status.Message", "stopping"))
	change(s.inSuper, "web", func(p *corev1.Pod) { p.Status.Phase = corev1.PodSucceeded }, "status")
	s.inSuper.remove(copied, client.GracePeriodSeconds(0))
	await[*corev1.Pod](s.inTenant, "web", HaveField("Status.Phase", corev1.PodSucceeded), HaveField("DeletionGracePeriodSeconds", HaveValue(BeZero())))
}

func TestPodSuccessorWaitsAfterAForcedDeletion(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	first, second := s.pod("db-0"), s.pod("db-0")
	copied := s.run(first, "192.0.2.10")
	s.inTenant.remove(first, client.GracePeriodSeconds(0))
	s.inTenant.create(second)
	await[*corev1.Pod](s.inSuper, "db-0", HaveField("UID", copied.UID), podTerminating())
	await[*corev1.Pod](s.inTenant, "db-0", podRefused("an earlier pod of this name"))
	s.Consistently(get[*corev1.Pod](s.inTenant, "db-0")).Should(SatisfyAll(HaveField("Spec.NodeName", ""), HaveField("Status.PodIP", "")))

	s.inSuper.remove(copied, client.GracePeriodSeconds(0))
	await[*corev1.Pod](s.inSuper, "db-0", HaveField("Annotations", HaveKeyWithValue(keys.UID, string(second.UID))))
	await[*corev1.Pod](s.inTenant, "db-0", Not(podRefused("")))
}

func TestPodCopyComesBackUntilItHasStarted(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	s.inTenant.create(s.pod("web"))
	s.schedule("web", "node-2")
	await[*corev1.Pod](s.inTenant, "web", HaveField("Spec.NodeName", "node-2"))
	first := await[*corev1.Pod](s.inSuper, "web")
	s.inSuper.remove(first, client.GracePeriodSeconds(0))
	second := await[*corev1.Pod](s.inSuper, "web", HaveField("UID", Not(Equal(first.UID))))
	s.Expect(placementNodes(s, second)).To(ConsistOf("node-2"))
	s.Expect(get[*corev1.Pod](s.inTenant, "web")()).NotTo(podTerminating())
}

func TestPodThatStartedEndsWithItsCopy(t *testing.T) {
	t.Parallel()
	for name, grace := range map[string]int64{"gracefully": 30, "by force": 0} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSpace(t, hardened)
			copied := s.run(s.podKept("job"), "192.0.2.10")
			s.inSuper.remove(copied, client.GracePeriodSeconds(grace))
			await[*corev1.Pod](s.inTenant, "job", podTerminating(), podCondition(corev1.DisruptionTarget, HaveField("Status", corev1.ConditionTrue)))
			s.Expect(client.IgnoreNotFound(s.inSuper.Delete(s.ctx, copied, client.GracePeriodSeconds(0)))).To(Succeed())
			await[*corev1.Pod](s.inTenant, "job", HaveField("Status.Phase", corev1.PodFailed))
			s.Consistently(absent[*corev1.Pod](s.inSuper, "job")).Should(BeTrue())
		})
	}
}

func TestPodEvictionsAreFollowedBothWays(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	evicted := podCondition(corev1.DisruptionTarget, HaveField("Reason", "EvictionByEvictionAPI"))
	for name, at := range map[string]side{"from-super": s.inSuper, "from-tenant": s.inTenant} {
		s.run(s.pod(name), "192.0.2.10")
		s.Expect(at.SubResource("eviction").Create(s.ctx, await[*corev1.Pod](at, name), &policyv1.Eviction{ObjectMeta: at.named(name)})).To(Succeed())
		await[*corev1.Pod](s.inTenant, name, podTerminating(), evicted)
		s.inSuper.remove(await[*corev1.Pod](s.inSuper, name, podTerminating()), client.GracePeriodSeconds(0))
		s.Eventually(absent[*corev1.Pod](s.inTenant, name)).Should(BeTrue())
	}
}

func TestPodThatFinishedStaysFinished(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	copied := s.run(s.pod("job"), "192.0.2.10")
	change(s.inSuper, "job", func(p *corev1.Pod) { p.Status.Phase = corev1.PodSucceeded }, "status")
	finished := await[*corev1.Pod](s.inTenant, "job", HaveField("Status.Phase", corev1.PodSucceeded))
	s.inSuper.remove(copied)
	s.Consistently(absent[*corev1.Pod](s.inSuper, "job")).Should(BeTrue())
	s.Expect(get[*corev1.Pod](s.inTenant, "job")()).To(HaveField("ResourceVersion", finished.ResourceVersion))
}

func TestPodDeletionNeedsNothingElse(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	nowhere, unplaced := s.pod("nowhere"), s.pod("unplaced")
	nowhere.Spec.NodeName = "no-such-node"
	s.inTenant.create(nowhere, unplaced)
	await[*corev1.Pod](s.inTenant, "nowhere", podRefused(`node "no-such-node" not found`))
	await[*corev1.Pod](s.inSuper, "unplaced")
	s.inTenant.remove(&corev1.ServiceAccount{ObjectMeta: s.inTenant.named("default")})
	s.inTenant.remove(nowhere)
	s.inTenant.remove(unplaced)
	s.Eventually(absent[*corev1.Pod](s.inTenant, "nowhere")).Should(BeTrue())
	s.Eventually(absent[*corev1.Pod](s.inSuper, "unplaced")).Should(BeTrue())
}
