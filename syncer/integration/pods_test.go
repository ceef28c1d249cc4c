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
	copied := s.run(pod, "192.0.2.10")
	await[*corev1.Pod](s.inTenant, "web", HaveField("Spec.NodeName", "node-1"), HaveField("Status.PodIP", "192.0.2.10"))

	s.inTenant.remove(pod, client.GracePeriodSeconds(77))
	await[*corev1.Pod](s.inSuper, "web", HaveField("DeletionGracePeriodSeconds", HaveValue(BeEquivalentTo(77))))
	s.Consistently(absent[*corev1.Pod](s.inTenant, "web")).Should(BeFalse())

	s.inSuper.remove(copied, client.GracePeriodSeconds(0))
	s.Eventually(absent[*corev1.Pod](s.inTenant, "web")).Should(BeTrue())
}
