package integration

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/ec2"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/installed"
)

func TestTheNodeStandsWhileThereIsAClass(t *testing.T) {
	w := newWorld(t)
	node := await(w, virtualNode,
		HaveField("Status.Conditions", ContainElement(SatisfyAll(HaveField("Type", corev1.NodeReady), HaveField("Status", corev1.ConditionTrue)))))
	w.Expect(node.Labels).To(SatisfyAll(HaveKey(corev1.LabelNodeExcludeBalancers), Not(HaveKey(corev1.LabelOSStable))))
	w.Expect(node.Spec.Taints).To(ContainElement(HaveField("Key", keys.CellNode)))
	w.Expect(node.Spec.ProviderID).To(HavePrefix("nested://"))
	w.Expect(node.Status.Allocatable.Pods().Value()).To(BeEquivalentTo(7))

	pod := w.pod("web")
	w.run(pod)
	w.remove(w.class)
	w.Eventually(gone(virtualNode)).Should(BeTrue())
	w.Expect(w.alive()).To(BeEmpty())
	await(w, pod, inPhase(corev1.PodFailed))
}

func TestAnotherReplicaAdoptsTheCellsAndWritesNothing(t *testing.T) {
	w := newWorld(t, func(spec *infrav1.CellClassSpec) { spec.BootTimeoutSeconds = 30 })
	pod := w.pod("web")
	v := w.run(pod)
	before := await(w, pod, HaveField("Spec.Tolerations", SatisfyAll(
		ContainElement(HaveField("Key", corev1.TaintNodeUnreachable)), HaveEach(HaveField("TolerationSeconds", BeNil())))))
	cell, node := await(w, cellOf(pod), HaveField("Status.State", infrav1.CellRunning)), await(w, virtualNode)

	w.Expect(running.kill()).To(BeTrue())
	time.Sleep(running.Timing.Lifecycle.CellTimeout + time.Second)
	w.Expect(running.start()).To(Succeed())
	logs := "/containerLogs/" + w.name + "/web/main"
	v.answers(logs, "still here")
	w.Eventually(w.ask(admin(), logs)).Should(Equal("still here"))
	w.Eventually(func() ([]corev1.Pod, error) {
		var pods corev1.PodList
		err := super.Admin.List(w.ctx, &pods, client.InNamespace(installed.Namespace), client.HasLabels{keys.Leader})
		return pods.Items, err
	}).Should(ConsistOf(HaveField("Name", running.Pod)))

	w.Consistently(current(pod)).Should(HaveField("ResourceVersion", before.ResourceVersion))
	w.Expect(current(cell)()).To(HaveField("ResourceVersion", cell.ResourceVersion))
	w.Expect(current(node)()).To(HaveField("UID", node.UID))
	w.Expect(w.cloud.Instances()).To(ConsistOf(HaveField("State", ec2.Running)))
}

func TestCellsGoWithAClassThatWasDeletedWhileNoNodeRan(t *testing.T) {
	w := newWorld(t)
	pod := w.pod("web")
	pod.Annotations[keys.CellType] = "none"
	w.create(pod)
	await(w, pod, held("CellNoTypeFits", "none"))
	w.Expect(running.kill()).To(BeTrue())
	change(w, w.class, func(class *infrav1.CellClass) { class.Finalizers = nil })
	w.remove(w.class)
	w.Expect(running.start()).To(Succeed())
	w.Eventually(gone(cellOf(pod))).Should(BeTrue())
}
