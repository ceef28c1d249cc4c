package netpolicy

import (
	"context"
	"net/netip"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/yaml"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

func testPod(namespace, name, address string, httpPort int32) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, UID: types.UID(name), Labels: map[string]string{"app": name}}}
	pod.Spec.Containers = []corev1.Container{{Ports: []corev1.ContainerPort{{Name: "http", Protocol: corev1.ProtocolTCP, ContainerPort: httpPort}}}}
	if address != "" {
		pod.Status.PodIPs = []corev1.PodIP{{IP: address}}
	}
	return pod
}

// resolver has one policy in the namespace "shop".
func resolver(g *WithT, spec string, ofTenant bool, pods ...*corev1.Pod) Resolver {
	policy := &networkingv1.NetworkPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "rules"}}
	g.Expect(yaml.UnmarshalStrict([]byte(spec), &policy.Spec)).To(Succeed())
	if ofTenant {
		policy.Annotations = map[string]string{keys.UID: "1"}
	}
	shop := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop"}}
	tools := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "tools", Labels: map[string]string{"team": "ops"}}}
	return Resolver{
		Client: fake.NewClientBuilder().WithObjects(policy, shop, tools).Build(),
		Pods: func(_ context.Context, namespace string) ([]*corev1.Pod, error) {
			return slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool { return pod.Namespace != namespace }), nil
		},
	}
}

func TestRulesAllowWhatThePolicyNames(t *testing.T) {
	web, far, done := testPod("shop", "web", "10.0.0.1", 80), testPod("shop", "far", "", 80), testPod("shop", "done", "10.0.0.4", 80)
	far.Spec.NodeName, done.Status.Phase = names.CellNode, corev1.PodSucceeded
	pods := []*corev1.Pod{web, far, done, testPod("shop", "db", "10.0.0.2", 81), testPod("tools", "agent", "10.0.0.3", 80)}
	peers := map[string]Peer{"far": {Pod: "far"}}
	for name, address := range map[string]string{"db": "10.0.0.2", "agent": "10.0.0.3", "done": "10.0.0.4", "host": "203.0.113.1"} {
		peers[name] = Peer{Address: netip.MustParseAddr(address)}
	}
	const all = "agent db done far host"
	// Each want has the peers that are allowed at TCP port 80, and at 81.
	for rule, want := range map[string]struct{ ingress, egress [2]string }{
		"":                                   {},
		"{}":                                 {[2]string{all, all}, [2]string{all, all}},
		"{PEERS: [{podSelector: {}}]}":       {[2]string{"db far", "db far"}, [2]string{"db far", "db far"}},
		"{ports: [{protocol: UDP}]}":         {},
		"{ports: [{port: 81, endPort: 90}]}": {[2]string{"", all}, [2]string{"", all}},
		"{ports: [{port: http}]}":            {[2]string{all, ""}, [2]string{"agent far", "db"}},
		"{ports: [{port: nothing}]}":         {},
		"{PEERS: [{podSelector: {matchLabels: {app: agent}}}]}":                               {},
		"{PEERS: [{namespaceSelector: {matchLabels: {team: ops}}}], ports: [{port: 80}]}":     {[2]string{"agent", ""}, [2]string{"agent", ""}},
		"{PEERS: [{ipBlock: {cidr: 0.0.0.0/0, except: [10.0.0.0/30]}}], ports: [{port: 80}]}": {[2]string{"done host", ""}, [2]string{"done host", ""}},
	} {
		g := NewWithT(t)
		spec := "{policyTypes: [Ingress, Egress], ingress: [" + strings.ReplaceAll(rule, "PEERS", "from") + "], egress: [" + strings.ReplaceAll(rule, "PEERS", "to") + "]}"
		rules, _, err := resolver(g, spec, true, pods...).Resolve(t.Context(), web, true)
		g.Expect(err).NotTo(HaveOccurred())
		allowed := func(d Direction) (got [2]string) {
			for i := range got {
				some := slices.DeleteFunc(strings.Fields(all), func(name string) bool { return !d.Allows(peers[name], "tcp", uint16(80+i)) })
				got[i] = strings.Join(some, " ")
			}
			return got
		}
		g.Expect(allowed(rules.Ingress)).To(Equal(want.ingress), "ingress %s", rule)
		g.Expect(allowed(rules.Egress)).To(Equal(want.egress), "egress %s", rule)
	}
}

func TestWhatIsolatesAPod(t *testing.T) {
	const denyIngress = "{policyTypes: [Ingress]}"
	for name, c := range map[string]struct {
		spec                         string
		tenantsPolicy, tenantsPod    bool
		label                        string
		hostNetwork, ingress, egress bool
	}{
		"its tenant's policy":       {spec: denyIngress, tenantsPolicy: true, tenantsPod: true, ingress: true},
		"one for other pods":        {spec: "{policyTypes: [Ingress], podSelector: {matchLabels: {app: db}}}", tenantsPolicy: true, tenantsPod: true},
		"one of the syncer's":       {spec: denyIngress, tenantsPod: true},
		"one that has no copy":      {spec: denyIngress, tenantsPod: true, label: keys.EgressPolicySelected, egress: true},
		"any, for a super pod":      {spec: denyIngress, ingress: true},
		"none, on its VM's network": {spec: denyIngress, hostNetwork: true},
	} {
		g, pod := NewWithT(t), testPod("shop", "web", "10.0.0.1", 80)
		pod.Labels[c.label], pod.Spec.HostNetwork = "true", c.hostNetwork
		rules, _, err := resolver(g, c.spec, c.tenantsPolicy).Resolve(t.Context(), pod, c.tenantsPod)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect([]bool{rules.Ingress.Isolated, rules.Egress.Isolated}).To(Equal([]bool{c.ingress, c.egress}), name)
	}
}

func TestPoliciesThatCostTooMuchAllowNothing(t *testing.T) {
	g, web := NewWithT(t), testPod("shop", "web", "10.0.0.1", 80)
	r := resolver(g, "{policyTypes: [Ingress], ingress: [{}, {from: [{podSelector: {}}]}]}", true, slices.Repeat([]*corev1.Pod{web}, maxSteps+1)...)
	rules, _, err := r.Resolve(t.Context(), web, true)
	g.Expect(err).To(MatchError(ErrTooLarge))
	g.Expect(*rules).To(Equal(Rules{Ingress: Direction{Isolated: true}}))
}
