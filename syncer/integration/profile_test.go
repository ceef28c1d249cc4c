package integration

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
)

func TestATightenedProfileReportsPodsAndBoundsADrain(t *testing.T) {
	t.Parallel()
	own := ownTenant(t, infrav1.TenantProfileSpec{PodSecurity: "privileged"})
	s := newSpace(t, own)
	rooted := s.pod("rooted")
	rooted.Labels, rooted.Spec.HostPID = map[string]string{"app": "db"}, true
	s.run(rooted, "10.0.0.9")
	s.run(s.pod("plain"), "10.0.0.10")
	s.inTenant.create(&networkingv1.NetworkPolicy{ObjectMeta: s.inTenant.named("all"), Spec: networkingv1.NetworkPolicySpec{
		PodSelector: metav1.LabelSelector{MatchLabels: rooted.Labels}, Egress: []networkingv1.NetworkPolicyEgressRule{{}},
	}})
	await[*networkingv1.NetworkPolicy](s.inSuper, "all", HaveField("Spec.Egress", ConsistOf(HaveField("To", BeEmpty()))))

	s.changeProfile(func(p *infrav1.TenantProfileSpec) { p.PodSecurity, p.Drain.BudgetSeconds = "baseline", new(int32(1)) })
	s.Eventually(own.condition(infrav1.PodsCompliantCondition)).Should(And(notReady(infrav1.ProfileTightenedReason, "/rooted: violates PodSecurity"),
		HaveField("Message", Not(ContainSubstring("plain")))))
	s.Eventually(s.warnings("rooted")).Should(ContainElement(ContainSubstring("would no longer be admitted")))

	t.Log("what runs is isolated, and its policies are cut down")
	await[*networkingv1.NetworkPolicy](s.inSuper, mapping.Own("network-deny"))
	await[*networkingv1.NetworkPolicy](s.inSuper, "all", HaveField("Spec.Egress", HaveEach(HaveField("To", Not(BeEmpty())))))
	await[*corev1.Pod](s.inSuper, "rooted", HaveField("Labels", HaveKey(keys.EgressPolicySelected)), HaveField("DeletionTimestamp", BeNil()))
	s.Expect(get[*corev1.Pod](s.inSuper, "plain")()).To(HaveField("Labels", Not(HaveKey(keys.EgressPolicySelected))))

	t.Log("an old pod cannot switch to an image that its node has")
	change(s.inTenant, "plain", func(p *corev1.Pod) { p.Spec.Containers[0].Image = "private:1" })
	s.Eventually(s.warnings("plain")).Should(ContainElement(ContainSubstring("replace the pod")))
	s.Expect(get[*corev1.Pod](s.inSuper, "plain")()).To(HaveField("Spec.Containers", ConsistOf(HaveField("Image", "app:1"))))

	s.inTenant.remove(rooted, client.GracePeriodSeconds(1<<20))
	s.inSuper.remove(await[*corev1.Pod](s.inSuper, "rooted", HaveField("DeletionGracePeriodSeconds", HaveValue(BeEquivalentTo(3600)))), client.GracePeriodSeconds(0))
	s.Eventually(own.condition(infrav1.PodsCompliantCondition)).Should(HaveField("Status", metav1.ConditionTrue))

	t.Log("a budget lets go of a cordoned node's pods, even while the tenant does not answer")
	s.Expect(addNode(s.ctx, own.Name, nil)).To(Succeed())
	s.inTenant.create(s.pod("held"), &policyv1.PodDisruptionBudget{ObjectMeta: s.inTenant.named("all"), Spec: policyv1.PodDisruptionBudgetSpec{
		Selector: &metav1.LabelSelector{}, MinAvailable: new(intstr.FromInt32(9)),
	}})
	s.schedule("held", own.Name)
	held := change(s.inSuper, "held", func(p *corev1.Pod) { p.Status.Phase = corev1.PodRunning }, "status")
	await[*policyv1.PodDisruptionBudget](s.inSuper, "all")
	evict := func() error {
		eviction := &policyv1.Eviction{ObjectMeta: s.inSuper.named("held")}
		api, err := kubernetes.NewForConfig(super.Config)
		if err != nil {
			return err
		}
		return api.CoreV1().RESTClient().Post().Namespace(held.Namespace).Resource("pods").Name(held.Name).SubResource("eviction").
			Body(eviction).MaxRetries(0).Do(s.ctx).Error()
	}
	s.Expect(evict()).To(MatchError(ContainSubstring("disruption budget")))
	running.route(own.address, "")
	defer s.inSuper.remove(change(s.inSuper, own.Name, func(n *corev1.Node) { n.Spec.Unschedulable = true }))
	s.Eventually(evict).Should(Succeed())
}
