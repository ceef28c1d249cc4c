package integration

import (
	"net/http"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/link"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/ec2"
)

func TestACellStaysUntilItsVMIsSeenToBeGone(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	pod := w.pod("web")
	w.run(pod)
	w.cloud.SetFaults(ec2.Faults{IgnoredTerminates: 1})
	w.remove(pod)
	w.Eventually(gone(pod)).Should(BeTrue())
	w.Eventually(w.cloud.Calls).Should(HaveKeyWithValue("TerminateInstances", BeNumerically(">", 2)))
	await(w, cellOf(pod), HaveField("Status.State", infrav1.CellTerminating))
	w.cloud.SetFaults(ec2.Faults{})
	w.Eventually(gone(cellOf(pod))).Should(BeTrue())
	w.Expect(w.alive()).To(BeEmpty())
}

func TestAPodThatWillNotStopGoesOnlyWithItsVM(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	pod := w.pod("web")
	w.run(pod).ignoresDeletion.Store(true)
	w.remove(pod, client.GracePeriodSeconds(1))
	w.Eventually(gone(pod)).Should(BeTrue())
	w.Expect(w.alive()).To(BeEmpty())
}

func TestAPodWhoseVMEndsFailsAndIsNotRunAgain(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for name, end := range map[string]func(*corev1.Pod, *vm){
		"terminated": func(_ *corev1.Pod, v *vm) { w.Expect(w.cloud.Terminate(v.ID)).To(Succeed()) },
		"stopped":    func(_ *corev1.Pod, v *vm) { w.Expect(w.cloud.Stop(v.ID)).To(Succeed()) },
		"deleted":    func(pod *corev1.Pod, _ *vm) { w.remove(cellOf(pod)) },
		// The sweep finds this one's VM by its tags.
		"forgotten": func(pod *corev1.Pod, _ *vm) {
			change(w, cellOf(pod), func(cell *infrav1.Cell) { cell.Finalizers = nil })
			w.remove(cellOf(pod))
		},
	} {
		pod := w.pod(name)
		end(pod, w.run(pod))
		await(w, pod, inPhase(corev1.PodFailed), HaveField("Status.Reason", "CellLost"), hasCondition(corev1.DisruptionTarget, corev1.ConditionTrue))
		w.Eventually(gone(cellOf(pod))).Should(BeTrue(), name)
		w.Eventually(w.alive).Should(BeEmpty(), name)
		w.remove(pod)
		w.Eventually(gone(pod)).Should(BeTrue(), name)
	}
	w.Expect(w.cloud.Instances()).To(HaveLen(4))
}

func TestASpotNoticeEvictsWithTheTimeThatIsLeft(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for name, deleted := range map[string]bool{"running": false, "terminating": true} {
		pod := w.pod(name)
		pod.Spec.TerminationGracePeriodSeconds = new(int64(3600))
		v := w.run(pod)
		v.ignoresDeletion.Store(true)
		if deleted {
			w.remove(pod)
		}
		by := time.Now().Add(2 * time.Minute)
		code, _ := v.call(w.ctx, http.MethodPost, link.ReportPath, `{"reclaimTime": "`+by.Format(time.RFC3339)+`"}`)
		w.Expect(code).To(Equal(http.StatusOK))
		await(w, pod, hasCondition(corev1.DisruptionTarget, corev1.ConditionTrue),
			HaveField("DeletionTimestamp", HaveValue(HaveField("Time", BeTemporally("~", by.Add(-time.Minute), time.Minute)))))
		v.ignoresDeletion.Store(false)
		v.wake()
		w.Eventually(w.alive).Should(BeEmpty())
	}
}

func TestALostLinkMakesThePodUnreadyAndStopsNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	pod := w.pod("web")
	v := w.run(pod)
	v.cut.Store(true)
	v.link.Load().Close()
	await(w, pod, hasCondition(corev1.PodReady, corev1.ConditionFalse), inPhase(corev1.PodRunning))
	await(w, cellOf(pod), HaveField("Status.State", infrav1.CellUnreachable))

	t.Log("nor does a cloud that cannot be reached, for longer than listings may lag")
	w.cloud.SetFaults(ec2.Faults{LostReplies: 1})
	w.Consistently(current(cellOf(pod)), running.Timing.Fleet.ListLag+time.Second).Should(HaveField("DeletionTimestamp", BeNil()))
	w.cloud.SetFaults(ec2.Faults{})
	v.cut.Store(false)
	await(w, pod, hasCondition(corev1.PodReady, corev1.ConditionTrue))
	await(w, cellOf(pod), HaveField("Status.State", infrav1.CellRunning))
	w.Expect(w.cloud.Instances()).To(ConsistOf(HaveField("State", ec2.Running)))
}
