package integration

import (
	"testing"

	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admission/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func TestWakingLosesNoBarePodAndFailsNoJob(t *testing.T) {
	t.Parallel()
	s := newSpace(t, keepingTenant(t))
	server := s.run(s.pod("server"), "192.0.2.10")
	jobs := []string{"stopped", "stopping"}
	for _, name := range jobs {
		pod := s.pod(name)
		pod.Spec.RestartPolicy, pod.Finalizers = corev1.RestartPolicyNever, []string{batchv1.JobTrackingFinalizer}
		s.run(pod, "192.0.2.11")
	}
	finish := func(name string) {
		await[*corev1.Pod](s.inSuper, name, podTerminating())
		s.inSuper.remove(change(s.inSuper, name, func(p *corev1.Pod) { p.Status.Phase = corev1.PodFailed }, "status"), client.GracePeriodSeconds(0))
	}

	s.tell(fallsAsleep)
	finish("stopped")
	await[*corev1.Pod](s.inSuper, "server", podTerminating())
	await[*corev1.Pod](s.inSuper, "stopping", podTerminating())
	s.tell(wakes)
	// With no Job controller here, a pod goes only if its finalizer was removed before it could be counted.
	s.Eventually(absent[*corev1.Pod](s.inTenant, "stopped")).Should(BeTrue())
	s.Consistently(get[*corev1.Pod](s.inTenant, "server"), 2*quiet).ShouldNot(podTerminating())
	s.Expect(get[*corev1.Pod](s.inTenant, "stopping")()).NotTo(podTerminating())

	finish("server")
	finish("stopping")
	s.Eventually(absent[*corev1.Pod](s.inTenant, "stopping")).Should(BeTrue())
	await[*corev1.Pod](s.inSuper, "server", HaveField("UID", Not(Equal(server.UID))))
	s.Expect(get[*corev1.Pod](s.inTenant, "server")()).NotTo(Or(podTerminating(), HaveField("Status.Phase", corev1.PodFailed)))
	for _, name := range jobs {
		s.Expect(absent[*corev1.Pod](s.inSuper, name)()).To(BeTrue(), name)
	}
}

func TestSleepStopsAPodThatMayNotBeChanged(t *testing.T) {
	t.Parallel()
	s := newSpace(t, keepingTenant(t))
	s.run(s.pod("server"), "192.0.2.10")
	settledWebhook(t, s, func(*admissionv1.AdmissionRequest) admissionv1.AdmissionResponse {
		return admissionv1.AdmissionResponse{Result: &metav1.Status{Message: denial}}
	})
	s.Eventually(s.inSuper.podAdmitted).Should(MatchError(ContainSubstring(denial)))

	s.tell(fallsAsleep)
	await[*corev1.Pod](s.inSuper, "server", podTerminating())
}
