package integration

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
)

func TestKeptPodsRunOnAndAChangeAsksForAWake(t *testing.T) {
	t.Parallel()
	s := newSpace(t, keepingTenant(t))
	server := s.run(s.pod("server"), "192.0.2.10")
	await[*corev1.Pod](s.inTenant, "server", HaveField("Status.StartTime", Not(BeNil())))
	sleepSince := func(since time.Time) {
		s.tell(func(c *infrav1.ControlPlaneState) {
			c.Suspended, c.AsleepSince = infrav1.SuspendedKeepingPods, metav1.NewTime(since)
		})
	}
	record := func() (*infrav1.SleepRecord, error) {
		nc := s.tenant.nestedCluster()
		err := super.Admin.Get(s.ctx, client.ObjectKeyFromObject(nc), nc)
		return nc.Status.Sleep, err
	}
	wakesFor := func(reason OmegaMatcher) OmegaMatcher { return And(Not(BeNil()), HaveField("WakeReason", reason)) }

	sleepSince(time.Now())
	s.Eventually(s.tenant.ready).Should(HaveField("Reason", infrav1.AsleepReason))
	change(s.inSuper, "server", func(p *corev1.Pod) { p.Status.Message = "nothing that a controller follows" }, "status")
	s.Consistently(record, 2*quiet).Should(wakesFor(BeEmpty()))

	change(s.inSuper, "server", func(p *corev1.Pod) { p.Status.Phase = corev1.PodFailed }, "status")
	s.Eventually(record, 30*time.Second).Should(wakesFor(ContainSubstring("pods has changed")))

	// The syncer has missed a wake, and what the tenant did during it.
	sleepSince(time.Now().Add(time.Hour))
	s.Eventually(record).Should(wakesFor(ContainSubstring("caught up")))
	s.Expect(get[*corev1.Pod](s.inSuper, "server")()).To(And(HaveField("UID", server.UID), Not(podTerminating())))

	s.tell(func(c *infrav1.ControlPlaneState) { c.Suspended, c.AsleepSince = "", metav1.Time{} })
	await[*corev1.Pod](s.inTenant, "server", HaveField("Status.Phase", corev1.PodFailed))
	s.Eventually(record).Should(BeNil())
}
