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

func TestPodStatusComesUpWhileItTerminates(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	pod := s.podKept("web")
	below := s.run(pod, "192.0.2.10")
	s.above.remove(pod, client.GracePeriodSeconds(100))
	await[*corev1.Pod](s.below, "web", podTerminating())
	s.above.remove(pod, client.GracePeriodSeconds(5))
	await[*corev1.Pod](s.below, "web", HaveField("DeletionGracePeriodSeconds", HaveValue(BeEquivalentTo(5))))

	change(s.below, "web", func(p *corev1.Pod) { p.Status.Message = "stopping" }, "status")
	await[*corev1.Pod](s.above, "web", HaveField("Status.Message", "stopping"))
	change(s.below, "web", func(p *corev1.Pod) { p.Status.Phase = corev1.PodSucceeded }, "status")
	s.below.remove(below, client.GracePeriodSeconds(0))
	await[*corev1.Pod](s.above, "web", HaveField("Status.Phase", corev1.PodSucceeded), HaveField("DeletionGracePeriodSeconds", HaveValue(BeZero())))
}

func TestPodSuccessorWaitsAfterAForcedDeletion(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	first, second := s.pod("db-0"), s.pod("db-0")
	below := s.run(first, "192.0.2.10")
	s.above.remove(first, client.GracePeriodSeconds(0))
	s.above.create(second)
	await[*corev1.Pod](s.below, "db-0", HaveField("UID", below.UID), podTerminating())
	await[*corev1.Pod](s.above, "db-0", podRefused("an earlier pod of this name"))
	s.Consistently(get[*corev1.Pod](s.above, "db-0")).Should(SatisfyAll(HaveField("Spec.NodeName", ""), HaveField("Status.PodIP", "")))

	s.below.remove(below, client.GracePeriodSeconds(0))
	await[*corev1.Pod](s.below, "db-0", HaveField("Annotations", HaveKeyWithValue(keys.UID, string(second.UID))))
	await[*corev1.Pod](s.above, "db-0", Not(podRefused("")))
}

func TestPodCopyComesBackUntilItHasStarted(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	s.above.create(s.pod("web"))
	s.schedule("web", "node-2")
	await[*corev1.Pod](s.above, "web", HaveField("Spec.NodeName", "node-2"))
	first := await[*corev1.Pod](s.below, "web")
	s.below.remove(first, client.GracePeriodSeconds(0))
	second := await[*corev1.Pod](s.below, "web", HaveField("UID", Not(Equal(first.UID))))
	s.Expect(placementNodes(s, second)).To(ConsistOf("node-2"))
	s.Expect(get[*corev1.Pod](s.above, "web")()).NotTo(podTerminating())
}

func TestPodThatStartedEndsWithItsCopy(t *testing.T) {
	t.Parallel()
	for name, grace := range map[string]int64{"gracefully": 30, "by force": 0} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSpace(t, hardened)
			below := s.run(s.podKept("job"), "192.0.2.10")
			s.below.remove(below, client.GracePeriodSeconds(grace))
			await[*corev1.Pod](s.above, "job", podTerminating(), podCondition(corev1.DisruptionTarget, HaveField("Status", corev1.ConditionTrue)))
			s.Expect(client.IgnoreNotFound(s.below.Delete(s.ctx, below, client.GracePeriodSeconds(0)))).To(Succeed())
			await[*corev1.Pod](s.above, "job", HaveField("Status.Phase", corev1.PodFailed))
			s.Consistently(absent[*corev1.Pod](s.below, "job")).Should(BeTrue())
		})
	}
}

func TestPodEvictionsAreFollowedBothWays(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	evicted := podCondition(corev1.DisruptionTarget, HaveField("Reason", "EvictionByEvictionAPI"))
	for name, at := range map[string]side{"from-below": s.below, "from-above": s.above} {
		s.run(s.pod(name), "192.0.2.10")
		s.Expect(at.SubResource("eviction").Create(s.ctx, await[*corev1.Pod](at, name), &policyv1.Eviction{ObjectMeta: at.named(name)})).To(Succeed())
		await[*corev1.Pod](s.above, name, podTerminating(), evicted)
		s.below.remove(await[*corev1.Pod](s.below, name, podTerminating()), client.GracePeriodSeconds(0))
		s.Eventually(absent[*corev1.Pod](s.above, name)).Should(BeTrue())
	}
}

func TestPodThatFinishedStaysFinished(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	below := s.run(s.pod("job"), "192.0.2.10")
	change(s.below, "job", func(p *corev1.Pod) { p.Status.Phase = corev1.PodSucceeded }, "status")
	finished := await[*corev1.Pod](s.above, "job", HaveField("Status.Phase", corev1.PodSucceeded))
	s.below.remove(below)
	s.Consistently(absent[*corev1.Pod](s.below, "job")).Should(BeTrue())
	s.Expect(get[*corev1.Pod](s.above, "job")()).To(HaveField("ResourceVersion", finished.ResourceVersion))
}

func TestPodDeletionNeedsNothingElse(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	nowhere, unplaced := s.pod("nowhere"), s.pod("unplaced")
	nowhere.Spec.NodeName = "no-such-node"
	s.above.create(nowhere, unplaced)
	await[*corev1.Pod](s.above, "nowhere", podRefused(`node "no-such-node" not found`))
	await[*corev1.Pod](s.below, "unplaced")
	s.above.remove(&corev1.ServiceAccount{ObjectMeta: s.above.named("default")})
	s.above.remove(nowhere)
	s.above.remove(unplaced)
	s.Eventually(absent[*corev1.Pod](s.above, "nowhere")).Should(BeTrue())
	s.Eventually(absent[*corev1.Pod](s.below, "unplaced")).Should(BeTrue())
}
