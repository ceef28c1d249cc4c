//go:build e2e && long

package e2e

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

func TestLongSleepSparesAJob(t *testing.T) {
	p := newPlane(t, superNamespace(t), "batch", "{sleep: {afterIdleSeconds: 20}}")
	s := p.lastingSpace("work")
	_, template := labelled("report", podSpec(busybox, "until [ -e /scratch/done ]; do sleep 1; done; exit 0"))
	template.Spec.RestartPolicy = corev1.RestartPolicyNever
	job := &batchv1.Job{ObjectMeta: s.named("report"), Spec: batchv1.JobSpec{BackoffLimit: new(int32(0)), Template: template}}
	s.create(job)
	running := HaveField("Status.Phase", corev1.PodRunning)
	s.Eventually(s.allPods()).Should(ConsistOf(running))
	first, err := s.allPods()()
	s.Expect(err).NotTo(HaveOccurred())
	asleep := HaveField("Annotations", HaveKey(keys.Asleep))

	t.Log("A running Job keeps it awake")
	p.Consistently(p.controlPlane, time.Minute, time.Second).ShouldNot(asleep)

	t.Log("An explicit sleep stops the Job's pod, and does not fail the Job")
	p.nested("sleep")
	p.Eventually(p.running).Should(BeEmpty())
	p.nested("wake", "--wait")
	s.Eventually(s.allPods()).Should(ConsistOf(And(running, HaveField("UID", Not(Equal(first[0].UID))))))
	second, err := s.allPods()()
	s.Expect(err).NotTo(HaveOccurred())
	// The container may end before the command has.
	_, _ = s.sh(second[0].Name, "touch /scratch/done")()
	s.Eventually(read(s.ctx, s, job)).Should(And(haveCondition("Complete", "True"), HaveField("Status.Failed", BeZero())))

	t.Log("With the Job done, it falls asleep")
	p.Eventually(p.controlPlane).Should(asleep)
}
