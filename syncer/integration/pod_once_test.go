package integration

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
)

// startable returns a function that says whether a kubelet has all the Secrets that the copy's containers mount.
func (s *space) startable(name string) func() (bool, error) {
	return func() (bool, error) {
		copied, err := get[*corev1.Pod](s.inSuper, name)()
		if err != nil {
			return false, client.IgnoreNotFound(err)
		}
		mounted := map[string]bool{}
		for _, c := range copied.Spec.Containers {
			for _, mount := range c.VolumeMounts {
				mounted[mount.Name] = true
			}
		}
		for _, v := range copied.Spec.Volumes {
			if mounted[v.Name] && v.Secret != nil && absent[*corev1.Secret](s.inSuper, v.Secret.SecretName)() {
				return false, nil
			}
		}
		return copied.Spec.NodeName != "" && copied.DeletionTimestamp == nil, nil
	}
}

func (s *space) podOnce(name string) *corev1.Pod {
	pod := s.podKept(name)
	pod.Spec.RestartPolicy = corev1.RestartPolicyNever
	return pod
}

// take does what a kubelet does first, also for a pod whose volumes are missing.
func (s *space) take(name string) *corev1.Pod {
	s.THelper()
	return change(s.inSuper, name, func(p *corev1.Pod) { p.Status.StartTime = new(metav1.Now()) }, "status")
}

func TestPodRunsOnceWhateverHappensWhileNoSyncerRuns(t *testing.T) {
	s := newSpace(t, hardened)
	withToken := s.podOnce("with-token")
	withToken.Spec.ServiceAccountName, withToken.Spec.Volumes = "default", s.podWithToken("").Spec.Volumes
	s.inTenant.create(s.podOnce("unscheduled"), s.podOnce("plain"), withToken)
	for _, name := range []string{"plain", "with-token"} {
		s.schedule(name, "node-1")
		await[*corev1.Pod](s.inTenant, name, HaveField("Spec.NodeName", "node-1"))
		s.Eventually(s.startable(name)).Should(BeTrue())
	}
	await[*corev1.Pod](s.inSuper, "unscheduled", HaveField("Finalizers", BeEmpty()))

	s.Expect(running.stop()).To(Succeed())
	s.schedule("unscheduled", "node-1")
	couldRun, err := s.startable("unscheduled")()
	for _, name := range []string{"unscheduled", "plain", "with-token"} {
		s.inSuper.remove(s.take(name), client.GracePeriodSeconds(0))
	}
	s.Expect(running.start()).To(Succeed())

	s.Expect(couldRun, err).To(BeFalse(), "nothing would record that it has run")
	s.schedule("unscheduled", "node-2")
	s.Eventually(s.startable("unscheduled")).Should(BeTrue())
	for _, name := range []string{"plain", "with-token"} {
		await[*corev1.Pod](s.inTenant, name, HaveField("Status.Phase", corev1.PodFailed))
		s.Expect(absent[*corev1.Pod](s.inSuper, name)()).To(BeTrue())
	}
}

// It is not parallel, as every tenant would hear of the target.
func TestPodWhoseCopyCameAndWentInATargetIsNotSentAgain(t *testing.T) {
	gpu := newTarget(t, "gpu", "10.3.0.0/24", true, "node-1")
	s := newSpace(t, ownTenant(t, infrav1.TenantProfileSpec{Placement: infrav1.PlacementPolicy{Targets: infrav1.TargetPolicy{Names: []string{"gpu"}}}}))
	there, pod := s.in(gpu), s.placed("brief", "target/gpu")
	await[*corev1.Node](s.inTenant, "gpu.node-1")
	// The pod never gets its start time, as when the copy is quicker than the syncer.
	s.deny(t, "pods/status", "has(object.status.startTime) && object.status.phase != 'Failed'", func(probe *corev1.Pod) error {
		probe.Status.StartTime = new(metav1.Now())
		return s.inTenant.Status().Update(s.ctx, probe, client.DryRunAll)
	})
	pod.Finalizers = []string{"example.com/kept"}
	s.inTenant.create(pod)
	there.schedule("brief", "node-1")
	await[*corev1.Pod](s.inTenant, "brief", HaveField("Spec.NodeName", "gpu.node-1"))
	copied := there.take("brief")
	s.Eventually(s.warnings("brief")).Should(ContainElement(ContainSubstring(denial)))

	there.inSuper.remove(copied, client.GracePeriodSeconds(0))
	await[*corev1.Pod](s.inTenant, "brief", podTerminating())
	s.Consistently(absent[*corev1.Pod](there.inSuper, "brief")).Should(BeTrue())
}
