package integration

import (
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
)

func TestNetworkPolicyPicksOnlyTheTenantsNamespaces(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	dns := &metav1.LabelSelector{MatchLabels: map[string]string{"k8s-app": "kube-dns"}}
	policy := &networkingv1.NetworkPolicy{ObjectMeta: s.inTenant.named("rules"), Spec: networkingv1.NetworkPolicySpec{
		Ingress: []networkingv1.NetworkPolicyIngressRule{{From: []networkingv1.NetworkPolicyPeer{
			{NamespaceSelector: &metav1.LabelSelector{}},
			{PodSelector: &metav1.LabelSelector{}},
		}}},
		Egress: []networkingv1.NetworkPolicyEgressRule{{To: []networkingv1.NetworkPolicyPeer{{
			NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: metav1.NamespaceSystem}},
			PodSelector:       dns,
		}}}},
	}}
	s.inTenant.create(policy)
	copied := await[*networkingv1.NetworkPolicy](s.inSuper, "rules", HaveField("Spec.PolicyTypes", policy.Spec.PolicyTypes))
	picked := func(peer networkingv1.NetworkPolicyPeer) []corev1.Namespace {
		selector, err := metav1.LabelSelectorAsSelector(peer.NamespaceSelector)
		s.Expect(err).NotTo(HaveOccurred())
		var namespaces corev1.NamespaceList
		s.Expect(s.inSuper.List(s.ctx, &namespaces, client.MatchingLabelsSelector{Selector: selector})).To(Succeed())
		return namespaces.Items
	}
	from, to := copied.Spec.Ingress[0].From, copied.Spec.Egress[0].To[0]
	s.Expect(picked(from[0])).To(And(
		ContainElement(HaveField("Name", s.inSuper.namespace)), HaveEach(HaveField("Labels", HaveKeyWithValue(keys.Tenant, hardened.ID)))))
	s.Expect(from[1].NamespaceSelector).To(BeNil())

	_, system := netIn(s, metav1.NamespaceSystem)
	s.Expect(picked(to)).To(ConsistOf(HaveField("Name", system.namespace)))
	s.Expect(to.PodSelector).To(Equal(dns))
	await[*appsv1.Deployment](system, mapping.Own("dns"), HaveField("Spec.Template.Labels", HaveKeyWithValue("k8s-app", "kube-dns")))

	s.inTenant.remove(policy)
	s.Eventually(absent[*networkingv1.NetworkPolicy](s.inSuper, "rules")).Should(BeTrue())
}

func TestNetworkPolicyOnADeniedLabelIsRefused(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	denied := metav1.LabelSelector{MatchLabels: map[string]string{"istio.io/rev": "a"}}
	peers := []networkingv1.NetworkPolicyPeer{{PodSelector: &denied}}
	for name, c := range map[string]struct {
		field string
		spec  networkingv1.NetworkPolicySpec
	}{
		"subject": {"spec.podSelector", networkingv1.NetworkPolicySpec{PodSelector: denied}},
		"from":    {"spec.ingress[0].from[0].podSelector", networkingv1.NetworkPolicySpec{Ingress: []networkingv1.NetworkPolicyIngressRule{{From: peers}}}},
		"to":      {"spec.egress[0].to[0].podSelector", networkingv1.NetworkPolicySpec{Egress: []networkingv1.NetworkPolicyEgressRule{{To: peers}}}},
	} {
		s.inTenant.create(&networkingv1.NetworkPolicy{ObjectMeta: s.inTenant.named(name), Spec: c.spec})
		s.Eventually(s.warnings(name)).Should(ContainElement(HavePrefix(c.field)))
		s.Expect(absent[*networkingv1.NetworkPolicy](s.inSuper, name)()).To(BeTrue())
	}
}
