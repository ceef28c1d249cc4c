package podtranslate

import (
	"math/rand/v2"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

func TestLocalSelectorsPickTheNodesWhoseViewsTheOriginalsPick(t *testing.T) {
	g, dice := NewWithT(t), rand.New(rand.NewPCG(3, 4))
	unprefix := func(name string) (string, bool) { return strings.CutPrefix(name, "east.") }
	l := Localizer{Target: "east", Node: unprefix, Hostname: unprefix}
	values := []string{"east", "west", "node-1", "east.node-1", "east.node-2", "west.node-1"}
	selectable := []string{keys.Target, corev1.LabelHostname, "zone"}
	operators := []corev1.NodeSelectorOperator{corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn, corev1.NodeSelectorOpExists, corev1.NodeSelectorOpDoesNotExist}
	requirement := func(key string, operators []corev1.NodeSelectorOperator) corev1.NodeSelectorRequirement {
		r := corev1.NodeSelectorRequirement{Key: key, Operator: operators[dice.IntN(len(operators))]}
		if strings.HasSuffix(string(r.Operator), "In") {
			r.Values = []string{values[dice.IntN(len(values))]}
		}
		return r
	}
	picked := 0
	for range 2000 {
		pod, term := &corev1.Pod{}, corev1.NodeSelectorTerm{}
		if dice.IntN(3) == 0 {
			pod.Spec.NodeSelector = map[string]string{selectable[dice.IntN(3)]: values[dice.IntN(len(values))]}
		}
		for range dice.IntN(3) {
			term.MatchExpressions = append(term.MatchExpressions, requirement(selectable[dice.IntN(3)], operators))
		}
		if dice.IntN(3) == 0 {
			term.MatchFields = append(term.MatchFields, requirement(metav1.ObjectNameField, operators[:2]))
		}
		pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: requiring(nil, []corev1.NodeSelectorTerm{term})}
		for _, name := range []string{"node-1", "node-2"} {
			source := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name, "zone": "west"}}}
			view := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "east." + name, Labels: map[string]string{corev1.LabelHostname: "east." + name, "zone": "west", keys.Target: "east"}}}
			want, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(view)
			g.Expect(nodeaffinity.GetRequiredNodeAffinity(l.Pod(pod)).Match(source)).To(Equal(want), "%v on %s", pod.Spec, name)
			if want {
				picked++
			}
		}
	}
	g.Expect(picked).To(BeNumerically(">", 500))
}

func TestLinksNameAServiceAsAKubeletDoes(t *testing.T) {
	service := func(name, address string, ports ...corev1.ServicePort) *corev1.Service {
		return &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.ServiceSpec{ClusterIP: address, Ports: ports}}
	}
	port := corev1.ServicePort{Name: "dns-udp", Protocol: corev1.ProtocolUDP, Port: 53}
	NewWithT(t).Expect(ServiceLinks([]*corev1.Service{service("my-dns", "fd00::1", port), service("headless", "None", port), service("alias", "")})).To(Equal(map[string]string{
		"MY_DNS_SERVICE_HOST": "fd00::1", "MY_DNS_SERVICE_PORT": "53", "MY_DNS_SERVICE_PORT_DNS_UDP": "53", "MY_DNS_PORT": "udp://[fd00::1]:53",
		"MY_DNS_PORT_53_UDP": "udp://[fd00::1]:53", "MY_DNS_PORT_53_UDP_PROTO": "udp", "MY_DNS_PORT_53_UDP_PORT": "53", "MY_DNS_PORT_53_UDP_ADDR": "fd00::1",
	}))
}
