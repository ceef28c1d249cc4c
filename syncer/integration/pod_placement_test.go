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
func placementNodes(s *space, copied *corev1.Pod) (names []string) {
	var nodes corev1.NodeList
	s.Expect(s.inSuper.List(s.ctx, &nodes)).To(Succeed())
	for _, node := range nodes.Items {
		if fits, _ := nodeaffinity.GetRequiredNodeAffinity(copied).Match(&node); fits {
			names = append(names, node.Name)
		}
	}
	return names
}

func TestPlacementOfABoundPodFollowsTheProfile(t *testing.T) {
	t.Parallel()
	for in, nodeName := range map[*tenant]string{hardened: "", trusted: "node-2"} {
		s := newSpace(t, in)
		await[*corev1.Node](s.inTenant, "node-2")
		pod := s.pod("web")
		pod.Spec.NodeName, pod.Spec.NodeSelector = "node-2", map[string]string{"only": "tenant"}
		s.inTenant.create(pod)
		copied := await[*corev1.Pod](s.inSuper, "web")
		s.Expect(copied.Spec.NodeName).To(Equal(nodeName))
		s.Expect(copied.Spec.NodeSelector).To(BeEmpty())
		if nodeName == "" {
			s.Expect(placementNodes(s, copied)).To(ConsistOf("node-2"))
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
	allowed := func() []string { return placementNodes(s, await[*corev1.Pod](s.inSuper, "web")) }
	edit := func(name string, edit func(*corev1.Node)) { change(s.inTenant, name, edit) }
	for _, name := range []string{"pool-a", "pool-b"} {
		await[*corev1.Node](s.inTenant, name, HaveField("Spec.Taints", BeEmpty()),
			HaveField("Status.Addresses", ContainElement(corev1.NodeAddress{Type: corev1.NodeInternalDNS, Address: agent.Host})))
	}

	t.Log("the tenant can neither see nor name another node")
	s.Expect(absent[*corev1.Node](s.inTenant, "node-1")()).To(BeTrue())
	outside := s.pod("outside")
	outside.Spec.NodeName = "node-1"
	s.inTenant.create(outside)
	await[*corev1.Pod](s.inTenant, "outside", podRefused(`node "node-1" not found`))

	t.Log("its labels, taints and cordons take effect")
	pod := s.pod("web")
	pod.Spec.NodeSelector = map[string]string{"disk": "fast"}
	s.inTenant.create(pod)
	s.Expect(allowed()).To(BeEmpty())
	edit("pool-a", func(n *corev1.Node) { n.Labels["disk"] = "fast" })
	edit("pool-b", func(n *corev1.Node) { n.Labels["disk"] = "fast" })
	s.Eventually(allowed).Should(ConsistOf("pool-a", "pool-b"))
	taint := corev1.Taint{Key: "mine", Effect: corev1.TaintEffectNoSchedule}
	edit("pool-a", func(n *corev1.Node) { n.Spec.Taints = append(n.Spec.Taints, taint) })
	s.Eventually(allowed).Should(ConsistOf("pool-b"))
	edit("pool-b", func(n *corev1.Node) { n.Spec.Unschedulable = true })
	s.Eventually(allowed).Should(BeEmpty())

	t.Log("they survive a change in the super cluster, and never reach it")
	copied := change(s.inSuper, "pool-a", func(n *corev1.Node) { n.Labels["rack"] = "7" })
	s.Expect(copied.Spec.Taints).To(BeEmpty())
	await[*corev1.Node](s.inTenant, "pool-a", HaveField("Labels", SatisfyAll(HaveKey("rack"), HaveKey("disk"))), HaveField("Spec.Taints", ConsistOf(taint)))
	edit("pool-b", func(n *corev1.Node) { n.Spec.Unschedulable = false })
	s.Eventually(allowed).Should(ConsistOf("pool-b"))
	edit("pool-a", func(n *corev1.Node) { n.Spec.Taints = slices.Delete(n.Spec.Taints, 0, 1) })
	s.Eventually(allowed).Should(HaveLen(2))

	t.Log("a node that leaves the pool stays in view while it has a pod")
	s.schedule("web", "pool-b")
	await[*corev1.Pod](s.inTenant, "web", HaveField("Spec.NodeName", "pool-b"))
	change(s.inSuper, "pool-b", func(n *corev1.Node) { n.Labels = nil })
	await[*corev1.Node](s.inTenant, "pool-b", HaveField("Labels", Not(HaveKey("pool"))))
	s.inTenant.remove(pod)
	s.inSuper.remove(await[*corev1.Pod](s.inSuper, "web", podTerminating()), client.GracePeriodSeconds(0))
	s.Eventually(absent[*corev1.Node](s.inTenant, "pool-b")).Should(BeTrue())

	t.Log("a node that goes takes its view along")
	s.inSuper.remove(copied)
	s.Eventually(absent[*corev1.Node](s.inTenant, "pool-a")).Should(BeTrue())
}
