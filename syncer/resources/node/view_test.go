package node

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
)

func taint(key string) corev1.Taint {
	return corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule}
}

func TestEachSideKeepsItsOwnLabelsAndTaints(t *testing.T) {
	g := NewWithT(t)
	var p policy.Policy
	p.NodePool.Tolerations = []corev1.Toleration{{Key: "pool", Operator: corev1.TolerationOpExists}}
	source := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "n", Labels: map[string]string{"zone": "a", "old": ""}},
		Spec:       corev1.NodeSpec{Taints: []corev1.Taint{taint("pool"), taint("gpu")}},
	}
	view := newView(p, source)
	view.Spec.Taints = append(view.Spec.Taints, notReadyTaint, taint("mine"))
	view.Labels["mine"], view.Labels["zone"] = "", "forged"
	view = withSpec(p, view, source)
	g.Expect(view.Spec.Taints).To(ConsistOf(taint("gpu"), taint("mine")))
	g.Expect(OwnTaints(view)).To(ConsistOf(taint("mine")))
	g.Expect(withSpec(p, view, source)).To(Equal(view))

	source.Spec.Taints = nil
	delete(source.Labels, "old")
	view = withSpec(p, view, source)
	g.Expect(view.Spec.Taints).To(ConsistOf(taint("mine")))
	g.Expect(view.Labels).To(SatisfyAll(HaveKeyWithValue("zone", "a"), Not(HaveKey("old"))))
	g.Expect(ownLabels(view)).To(ConsistOf("mine"))
}

func TestACordonIsLiftedOnlyByTheSideThatSetIt(t *testing.T) {
	g, source := NewWithT(t), &corev1.Node{}
	view := newView(policy.Policy{}, source)
	cordonInSuper := func(cordoned bool) bool {
		source.Spec.Unschedulable = cordoned
		view = withSpec(policy.Policy{}, view, source)
		return view.Spec.Unschedulable
	}
	g.Expect(cordonInSuper(true)).To(BeTrue())
	view.Spec.Unschedulable = false
	g.Expect(cordonInSuper(true)).To(BeTrue())
	g.Expect(cordonInSuper(false)).To(BeFalse())

	view.Spec.Unschedulable = true
	g.Expect(cordonInSuper(true)).To(BeTrue())
	g.Expect(cordonInSuper(false)).To(BeTrue())
	g.Expect(view.Spec.Taints).To(ConsistOf(cordonTaint))
	view.Spec.Unschedulable = false
	g.Expect(cordonInSuper(false)).To(BeFalse())
	g.Expect(view.Spec.Taints).To(BeEmpty())
}

func TestStatusIgnoresHeartbeatsAndKeepsTheTenantsResources(t *testing.T) {
	g, agent, one := NewWithT(t), Agent{Host: "agent", Port: 1}, resource.MustParse("1")
	source := &corev1.Node{Status: corev1.NodeStatus{
		Capacity: corev1.ResourceList{"cpu": one, "a/gpu": one}, Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady}},
		Addresses: []corev1.NodeAddress{{Type: corev1.NodeInternalDNS, Address: "real"}},
	}}
	view := agent.withStatus(newView(policy.Policy{}, source), source)
	g.Expect(view.Status.Addresses).To(ConsistOf(HaveField("Address", "agent")))

	source.Status.Conditions[0].LastHeartbeatTime = metav1.Now()
	source.Status.Images, source.Status.VolumesInUse = []corev1.ContainerImage{{}}, []corev1.UniqueVolumeName{"v"}
	g.Expect(agent.withStatus(view, source)).To(Equal(view))

	view.Status.Capacity["a/mine"] = one
	delete(source.Status.Capacity, "a/gpu")
	source.Status.DeclaredFeatures = []string{"New"}
	status := essentials(agent.withStatus(view, source).Status)
	g.Expect(status.Capacity).To(Equal(corev1.ResourceList{"cpu": one, "a/mine": one}))
	g.Expect(status.Allocatable).To(HaveKey(corev1.ResourceName("a/mine")))
	g.Expect(status.DeclaredFeatures).To(BeEmpty())
}

func TestAReplacedMachineIsAnotherNode(t *testing.T) {
	g := NewWithT(t)
	machine := func(id string) *corev1.Node { return &corev1.Node{Spec: corev1.NodeSpec{ProviderID: id}} }
	g.Expect(sameMachine(machine(""), machine("a"))).To(BeTrue())
	g.Expect(sameMachine(machine("a"), machine("b"))).To(BeFalse())
}
