package integration

import (
	"context"
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
)

// placementNodes returns the super nodes that a copy's selector and affinity allow.
func placementNodes(s *space, below *corev1.Pod) (names []string) {
	var nodes corev1.NodeList
	s.Expect(s.below.List(s.ctx, &nodes)).To(Succeed())
	for _, node := range nodes.Items {
		if fits, _ := nodeaffinity.GetRequiredNodeAffinity(below).Match(&node); fits {
			names = append(names, node.Name)
		}
	}
	return names
}

func TestPlacementOfABoundPodFollowsTheProfile(t *testing.T) {
	t.Parallel()
	for in, nodeName := range map[*tenant]string{hardened: "", trusted: "node-2"} {
		s := newSpace(t, in)
		await[*corev1.Node](s.above, "node-2")
		pod := s.pod("web")
		pod.Spec.NodeName, pod.Spec.NodeSelector = "node-2", map[string]string{"only": "above"}
		s.above.create(pod)
		below := await[*corev1.Pod](s.below, "web")
		s.Expect(below.Spec.NodeName).To(Equal(nodeName))
		s.Expect(below.Spec.NodeSelector).To(BeEmpty())
		if nodeName == "" {
			s.Expect(placementNodes(s, below)).To(ConsistOf("node-2"))
		}
	}
}

// One test, as a pool costs a tenant. It is not parallel, as other tenants see its nodes too.
func TestPlacementInAPool(t *testing.T) {
	g, pool := NewWithT(t), map[string]string{"pool": "placement"}
	for _, name := range []string{"pool-a", "pool-b"} {
		g.Expect(addNode(t.Context(), name, pool)).To(Succeed())
		t.Cleanup(func() {
			g.Expect(client.IgnoreNotFound(super.Admin.Delete(context.Background(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}))).To(Succeed())
		})
	}
	s := newSpace(t, ownTenant(t, infrav1.TenantProfileSpec{NodePool: infrav1.NodePool{Selector: pool}}))
	allowed := func() []string { return placementNodes(s, await[*corev1.Pod](s.below, "web")) }
	edit := func(name string, edit func(*corev1.Node)) { change(s.above, name, edit) }
	for _, name := range []string{"pool-a", "pool-b"} {
		await[*corev1.Node](s.above, name, HaveField("Spec.Taints", BeEmpty()),
			HaveField("Status.Addresses", ContainElement(corev1.NodeAddress{Type: corev1.NodeInternalDNS, Address: agent.Host})))
	}

	t.Log("the tenant can neither see nor name another node")
	s.Expect(absent[*corev1.Node](s.above, "node-1")()).To(BeTrue())
	outside := s.pod("outside")
	outside.Spec.NodeName = "node-1"
	s.above.create(outside)
	await[*corev1.Pod](s.above, "outside", podRefused(`node "node-1" not found`))

	t.Log("its labels, taints and cordons take effect")
	pod := s.pod("web")
	pod.Spec.NodeSelector = map[string]string{"disk": "fast"}
	s.above.create(pod)
	s.Expect(allowed()).To(BeEmpty())
	edit("pool-a", func(n *corev1.Node) { n.Labels["disk"] = "fast" })
	edit("pool-b", func(n *corev1.Node) { n.Labels["disk"] = "fast" })
	s.Eventually(allowed).Should(ConsistOf("pool-a", "pool-b"))
	taint := corev1.Taint{Key: "mine", Effect: corev1.TaintEffectNoSchedule}
	edit("pool-a", func(n *corev1.Node) { n.Spec.Taints = append(n.Spec.Taints, taint) })
	s.Eventually(allowed).Should(ConsistOf("pool-b"))
	edit("pool-b", func(n *corev1.Node) { n.Spec.Unschedulable = true })
	s.Eventually(allowed).Should(BeEmpty())

	t.Log("they survive a change below, and never reach it")
	below := change(s.below, "pool-a", func(n *corev1.Node) { n.Labels["rack"] = "7" })
	s.Expect(below.Spec.Taints).To(BeEmpty())
	await[*corev1.Node](s.above, "pool-a", HaveField("Labels", SatisfyAll(HaveKey("rack"), HaveKey("disk"))), HaveField("Spec.Taints", ConsistOf(taint)))
	edit("pool-b", func(n *corev1.Node) { n.Spec.Unschedulable = false })
	s.Eventually(allowed).Should(ConsistOf("pool-b"))
	edit("pool-a", func(n *corev1.Node) { n.Spec.Taints = slices.Delete(n.Spec.Taints, 0, 1) })
	s.Eventually(allowed).Should(HaveLen(2))

	t.Log("a node that leaves the pool stays in view while it has a pod")
	s.schedule("web", "pool-b")
	await[*corev1.Pod](s.above, "web", HaveField("Spec.NodeName", "pool-b"))
	change(s.below, "pool-b", func(n *corev1.Node) { n.Labels = nil })
	await[*corev1.Node](s.above, "pool-b", HaveField("Labels", Not(HaveKey("pool"))))
	s.above.remove(pod)
	s.below.remove(await[*corev1.Pod](s.below, "web", podTerminating()), client.GracePeriodSeconds(0))
	s.Eventually(absent[*corev1.Node](s.above, "pool-b")).Should(BeTrue())

	t.Log("a node that goes takes its view along")
	s.below.remove(below)
	s.Eventually(absent[*corev1.Node](s.above, "pool-a")).Should(BeTrue())
}
