//go:build e2e && long

package e2e

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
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

func TestLongSleepKeepsPodsServing(t *testing.T) {
	p := newPlane(t, superNamespace(t), "light", "{sleep: {afterIdleSeconds: 10, keepPods: true}}")
	s := p.lastingSpace("work")
	selector, template := labelled("web", podSpec(busybox, ""))
	s.create(&appsv1.Deployment{ObjectMeta: s.named("web"), Spec: appsv1.DeploymentSpec{Selector: selector, Template: template}})
	watch := strings.NewReplacer("-m 5", "", "/api", "/api/v1/namespaces/work/configmaps?watch=1").Replace(callAPI)
	s.create(&rbacv1.RoleBinding{
		ObjectMeta: s.named("view"), RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "view"},
		Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Name: "default"}},
	})
	s.start(s.pod("operator", agnhost, "until [ -e /scratch/done ]; do "+watch+" & echo $! >/scratch/pid; wait; sleep 1; done"))
	s.Eventually(s.allPods()).Should(And(HaveLen(2), HaveEach(haveCondition("Ready", "True"))))
	asleep, stopped := HaveField("Annotations", HaveKey(keys.Asleep)), Not(ContainElement(HavePrefix("light-")))

	t.Log("A pod's watch keeps it awake")
	p.Consistently(p.controlPlane, 25*time.Second, time.Second).ShouldNot(asleep)
	p.Expect(p.inCopy("work", "operator", "touch /scratch/done; kill $(cat /scratch/pid)")).To(BeEmpty())
	p.Eventually(p.running).Should(stopped)
	pods, err := p.running()
	p.Expect(pods, err).To(ConsistOf("operator", HavePrefix("web-"), ContainSubstring("dns")))

	t.Log("Neither its DNS nor a new syncer or waker wakes it, or stops a pod")
	for _, program := range []string{names.Syncer, names.WakerDeployment} {
		p.Expect(super.kubectl(p.ctx, "-n", "nested-system", "delete", "pods", "-l", "app.kubernetes.io/name="+program)).To(ContainSubstring("deleted"))
	}
	p.Expect(super.kubectl(p.ctx, "-n", "nested-system", "wait", "deployments", "--all", "--for=condition=Available", "--timeout=3m")).To(ContainSubstring("met"))
	p.Consistently(p.controlPlane, 20*time.Second, time.Second).Should(asleep)
	p.Expect(p.running()).To(ConsistOf(pods))
	p.Expect(p.inCopy("work", "operator", "dig +short kubernetes.default.svc.cluster.local")).To(MatchRegexp(`^[0-9a-f.:]+\s*$`))

	t.Log("An evicted pod wakes it, and is replaced")
	p.Expect(super.kubectl(p.ctx, "-n", p.mapping.Namespace("work"), "delete", "pods", "-l", "app=web")).To(ContainSubstring("deleted"))
	p.Eventually(p.running).Should(ContainElement(And(HavePrefix("web-"), Not(BeElementOf(pods)))))
	s.Eventually(s.allPods()).Should(And(HaveLen(2), HaveEach(haveCondition("Ready", "True"))))

	t.Log("A CronJob wakes it in time")
	p.nested("wake", "--wait")
	// With a starting deadline that is shorter than its period, Kubernetes never runs an @every schedule.
	due := time.Now().UTC().Add(140 * time.Second).Truncate(time.Minute)
	job := batchv1.JobTemplateSpec{Spec: batchv1.JobSpec{Template: corev1.PodTemplateSpec{Spec: podSpec(busybox, "")}}}
	job.Spec.Template.Spec.RestartPolicy = corev1.RestartPolicyNever
	s.create(&batchv1.CronJob{ObjectMeta: s.named("report"), Spec: batchv1.CronJobSpec{Schedule: due.Format("4 * * * *"), StartingDeadlineSeconds: new(int64(30)), JobTemplate: job}})
	p.nested("sleep", "--wait")
	p.Expect(p.controlPlane()).To(HaveField("Status.WakeAt.Time", BeTemporally("<", due)))
	p.Eventually(p.running).WithTimeout(time.Until(due) + time.Minute).Should(ContainElement(HavePrefix("report-")))
}
