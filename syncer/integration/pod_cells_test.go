package integration

import (
	"context"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
)

// One test, as there is one cell node. It is not parallel, as other tenants would find that node too.
func TestPlacementInCells(t *testing.T) {
	s := newSpace(t, ownTenant(t, infrav1.TenantProfileSpec{Placement: infrav1.PlacementPolicy{
		Allowed: []infrav1.Placement{infrav1.PlaceCell, infrav1.PlaceBurst}, BurstAfterSeconds: new(int32(2)),
	}}))
	placed := func(name, where string) *corev1.Pod {
		pod := s.pod(name)
		pod.Annotations = map[string]string{keys.Placement: where}
		s.inTenant.create(pod)
		return pod
	}
	toleratesCells := HaveField("Spec.Tolerations", ContainElement(HaveField("Key", keys.CellNode)))

	t.Log("a pod waits for there to be a cell node, and is told")
	placed("web", "cell")
	await[*corev1.Pod](s.inTenant, "web", podRefused("no CellClass"))
	s.Expect(addNode(s.ctx, names.CellNode, map[string]string{keys.CellNode: "true"})).To(Succeed())
	t.Cleanup(func() {
		s.Expect(super.Admin.Delete(context.Background(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: names.CellNode}})).To(Succeed())
	})
	down := corev1.Taint{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoExecute}
	change(s.inSuper, names.CellNode, func(n *corev1.Node) { n.Spec.Taints = []corev1.Taint{policy.CellTaint, down} })
	copied := await[*corev1.Pod](s.inSuper, "web", toleratesCells,
		HaveField("Spec.Tolerations", ContainElement(HaveField("Key", corev1.TaintNodeNetworkUnavailable))))
	s.Expect(placementNodes(s, copied)).To(ConsistOf(names.CellNode))

	t.Log("the tenant sees that node only while it has a pod there, and never as one to evict from")
	s.Expect(absent[*corev1.Node](s.inTenant, names.CellNode)()).To(BeTrue())
	s.schedule("web", names.CellNode)
	await[*corev1.Pod](s.inTenant, "web", HaveField("Spec.NodeName", names.CellNode))
	await[*corev1.Node](s.inTenant, names.CellNode, HaveField("Spec.Taints", ConsistOf(policy.CellTaint)))
	s.inTenant.remove(await[*corev1.Pod](s.inTenant, "web"))
	s.inSuper.remove(await[*corev1.Pod](s.inSuper, "web", podTerminating()), client.GracePeriodSeconds(0))
	s.Eventually(absent[*corev1.Node](s.inTenant, names.CellNode)).Should(BeTrue())

	t.Log("a burst pod may go there once it has found no room")
	placed("batch", "burst")
	first := await[*corev1.Pod](s.inSuper, "batch", Not(toleratesCells))
	change(s.inSuper, "batch", func(p *corev1.Pod) {
		p.Status.Conditions = []corev1.PodCondition{{
			Type: corev1.PodScheduled, Status: corev1.ConditionFalse, LastTransitionTime: metav1.Now(),
			Reason: corev1.PodReasonUnschedulable, Message: "0/3 nodes are available: 2 Insufficient memory.",
		}}
	}, "status")
	await[*corev1.Pod](s.inSuper, "batch", toleratesCells, HaveField("UID", first.UID))

	t.Log("a namespace's annotation moves its pods that have no node yet")
	placed("plain", "")
	await[*corev1.Pod](s.inSuper, "plain", Not(toleratesCells))
	change(s.inTenant, s.inTenant.namespace, func(n *corev1.Namespace) { metav1.SetMetaDataAnnotation(&n.ObjectMeta, keys.Placement, "cell") })
	await[*corev1.Pod](s.inSuper, "plain", toleratesCells)

	t.Log("a tenant that has only cells sees only that node, untainted")
	change(s.inSuper, s.tenant.Name, func(p *infrav1.TenantProfile) { p.Spec.Placement = infrav1.PlacementPolicy{Default: infrav1.PlaceCell} })
	await[*corev1.Node](s.inTenant, names.CellNode, HaveField("Spec.Taints", BeEmpty()))
	s.Eventually(absent[*corev1.Node](s.inTenant, "node-1")).Should(BeTrue())

	t.Log("the default profile has no cells")
	other := newSpace(t, hardened)
	pod := other.pod("web")
	pod.Spec.NodeName = names.CellNode
	other.inTenant.create(pod)
	await[*corev1.Pod](other.inTenant, "web", podRefused("not found"))
}
