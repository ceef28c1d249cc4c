package integration

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func TestPodRunsAndIsDeletedWithItsGrace(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	pod := s.pod("web")
	below := s.run(pod, "192.0.2.10")
	await[*corev1.Pod](s.above, "web", HaveField("Spec.NodeName", "node-1"), HaveField("Status.PodIP", "192.0.2.10"))

	s.above.remove(pod, client.GracePeriodSeconds(77))
	await[*corev1.Pod](s.below, "web", HaveField("DeletionGracePeriodSeconds", HaveValue(BeEquivalentTo(77))))
	s.Consistently(absent[*corev1.Pod](s.above, "web")).Should(BeFalse())

	s.below.remove(below, client.GracePeriodSeconds(0))
	s.Eventually(absent[*corev1.Pod](s.above, "web")).Should(BeTrue())
}
