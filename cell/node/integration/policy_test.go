package integration

import (
	"net/netip"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/link"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

// policy returns the copy of a tenant's, which selects every pod.
func (w *world) policy(ingress ...networkingv1.NetworkPolicyIngressRule) *networkingv1.NetworkPolicy {
	policy := &networkingv1.NetworkPolicy{ObjectMeta: w.named("rules"), Spec: networkingv1.NetworkPolicySpec{Ingress: ingress}}
	policy.Annotations = map[string]string{keys.UID: "1"}
	return policy
}

func TestACellEnforcesItsPoliciesFirstAndFollowsThem(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	friends := map[string]string{"app": "friend"}
	policy := w.policy(networkingv1.NetworkPolicyIngressRule{From: []networkingv1.NetworkPolicyPeer{{PodSelector: &metav1.LabelSelector{MatchLabels: friends}}}})
	web := w.pod("web")
	web.Labels = map[string]string{keys.IngressPolicySelected: "true"}
	v := w.run(web)
	closed := HaveValue(Equal(link.Policy{Ingress: link.Direction{Isolated: true}}))
	w.Expect(v.firstPolicy.Load()).To(closed)

	friend := &corev1.Pod{ObjectMeta: w.named("friend"), Spec: corev1.PodSpec{Containers: web.Spec.Containers}}
	friend.Labels = friends
	w.create(policy, friend)
	friend.Status.PodIP = "10.9.0.1"
	w.Expect(super.Admin.Status().Update(w.ctx, friend)).To(Succeed())
	w.Eventually(v.policy.Load).Should(HaveField("Ingress.Rules", ConsistOf(link.Rule{Peers: []netip.Prefix{netip.MustParsePrefix("10.9.0.1/32")}})))
	change(w, friend, func(p *corev1.Pod) { p.Labels = nil })
	w.Eventually(v.policy.Load).Should(closed)

	change(w, web, func(p *corev1.Pod) { p.Labels = nil })
	w.remove(policy)
	w.Eventually(v.policy.Load).Should(HaveValue(BeZero()))
}

func TestAnOldAgentKeepsItsPodAndStartsNoneUnderAPolicy(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	create := func(pod *corev1.Pod) {
		resume := w.hang("RunInstances")
		defer resume()
		w.create(pod)
		oldAgents.Store(string(pod.UID), true)
	}
	told := ContainElement(And(HaveField("Reason", "CellPolicyFailed"), HaveField("Message", ContainSubstring("current bundle"))))
	old, fresh := w.pod("old"), w.pod("fresh")
	create(old)
	await(w, old, inPhase(corev1.PodRunning))
	v := w.vmsOf(old)[0]
	w.create(w.policy())
	w.Eventually(w.events(old)).Should(told)

	t.Log("it is served on, also over a new link")
	v.link.Load().Close()
	w.service("later", w.name)
	w.Eventually(v.seen).Should(HaveKey("services/later"))

	create(fresh)
	w.Eventually(w.events(fresh)).Should(told)
	w.Consistently(w.vmsOf(fresh)[0].shownPod).Should(BeNil())
}
