package networkpolicy

import (
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/netpol"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

// party is one end of a packet. The model below shares nothing with the code under test.
type party struct {
	address        netip.Addr
	namespace, pod labels.Set
}

var (
	acme    = translate.Settings{Tenant: mapping.Tenant{Name: "acme", ID: "one"}, APIAddresses: []string{"10.96.0.7"}}
	ownPod  = party{netip.MustParseAddr("10.1.0.1"), labels.Set{keys.Tenant: "one"}, labels.Set{"app": "web"}}
	ownAPI  = party{netip.MustParseAddr("10.1.0.2"), labels.Set{corev1.LabelMetadataName: "team"}, labels.Set{keys.ControlPlane: "acme"}}
	outside = party{address: netip.MustParseAddr("203.0.113.9")}
	closed  = map[string]party{
		"a neighbour":         {netip.MustParseAddr("10.1.0.3"), labels.Set{keys.Tenant: "two"}, labels.Set{"app": "web"}},
		"its API server":      {netip.MustParseAddr("10.1.0.4"), labels.Set{corev1.LabelMetadataName: "team"}, labels.Set{keys.ControlPlane: "rival"}},
		"a public node":       {address: netip.MustParseAddr("198.51.100.1")},
		"a private host":      {address: netip.MustParseAddr("192.168.0.1")},
		"the metadata server": {address: netip.MustParseAddr("169.254.169.254")},
		"Azure's":             {address: netip.MustParseAddr("168.63.129.16")},
		"a private IPv6 host": {address: netip.MustParseAddr("fd00:ec2::254")},
	}
	testBoundary = newBoundary(acme, netpol.Cluster{Inside: netpol.Parse("198.51.100.1")}, netpol.Grant{
		Pods: netpol.PodsIn("team", ownAPI.pod), Ports: netpol.Ports(corev1.ProtocolTCP, 6443), Service: netip.MustParseAddr("10.96.0.7"),
	}, netpol.Waker("provider", 10001), nil, nil)
)

func matches(selector *metav1.LabelSelector, set labels.Set) bool {
	parsed, _ := metav1.LabelSelectorAsSelector(selector)
	return selector == nil || parsed.Matches(set)
}

func allows(peers []networkingv1.NetworkPolicyPeer, ports []networkingv1.NetworkPolicyPort, other party, port int32) bool {
	holds := func(cidr string) bool { return netip.MustParsePrefix(cidr).Contains(other.address) }
	return (len(ports) == 0 || slices.ContainsFunc(ports, func(p networkingv1.NetworkPolicyPort) bool {
		return *p.Protocol == corev1.ProtocolTCP && (p.Port == nil || p.Port.IntVal <= port && port <= ptr.Deref(p.EndPort, p.Port.IntVal))
	})) && (len(peers) == 0 || slices.ContainsFunc(peers, func(p networkingv1.NetworkPolicyPeer) bool {
		if p.IPBlock != nil {
			return holds(p.IPBlock.CIDR) && !slices.ContainsFunc(p.IPBlock.Except, holds)
		}
		return other.pod != nil && matches(p.NamespaceSelector, other.namespace) && matches(p.PodSelector, other.pod)
	}))
}

func dials(spec *networkingv1.NetworkPolicySpec, other party, port int32) bool {
	return slices.ContainsFunc(spec.Egress, func(r networkingv1.NetworkPolicyEgressRule) bool { return allows(r.To, r.Ports, other, port) })
}

func admits(spec *networkingv1.NetworkPolicySpec, other party, port int32) bool {
	return slices.ContainsFunc(spec.Ingress, func(r networkingv1.NetworkPolicyIngressRule) bool { return allows(r.From, r.Ports, other, port) })
}

func randomRule(r *rand.Rand) (peers []networkingv1.NetworkPolicyPeer, ports []networkingv1.NetworkPolicyPort) {
	block := func(cidr string, except ...string) networkingv1.NetworkPolicyPeer {
		return networkingv1.NetworkPolicyPeer{IPBlock: &networkingv1.IPBlock{CIDR: cidr, Except: except}}
	}
	somePeers := []networkingv1.NetworkPolicyPeer{
		block("0.0.0.0/0"), block("::/0"), block("10.0.0.0/8"), block("169.254.169.254/32"), block("0.0.0.0/0", "10.0.0.0/8"), block("128.0.0.0/1"),
		block("0.0.0.0/0", "203.0.113.0/24"), {NamespaceSelector: acme.NamespaceSelector(&metav1.LabelSelector{})},
	}
	somePorts := append(netpol.Ports(corev1.ProtocolTCP, 80, 6443), netpol.Ports(corev1.ProtocolUDP, 80)[0],
		networkingv1.NetworkPolicyPort{Protocol: new(corev1.ProtocolTCP)},
		networkingv1.NetworkPolicyPort{Protocol: new(corev1.ProtocolTCP), Port: new(intstr.FromInt32(6000)), EndPort: new(int32(9000))})
	for range r.IntN(3) {
		peers = append(peers, somePeers[r.IntN(len(somePeers))])
	}
	for range r.IntN(3) {
		ports = append(ports, somePorts[r.IntN(len(somePorts))])
	}
	return peers, ports
}

func TestNoPolicyWidensTheBoundaryAndNoneLosesWhatIsInside(t *testing.T) {
	g, r := NewWithT(t), rand.New(rand.NewPCG(1, 0))
	for range 500 {
		asked := &networkingv1.NetworkPolicySpec{}
		for range r.IntN(3) {
			peers, ports := randomRule(r)
			asked.Egress = append(asked.Egress, networkingv1.NetworkPolicyEgressRule{To: peers, Ports: ports})
			asked.Ingress = append(asked.Ingress, networkingv1.NetworkPolicyIngressRule{From: peers, Ports: ports})
		}
		sent := asked.DeepCopy()
		testBoundary.narrow(sent, netpol.Ports(corev1.ProtocolTCP, 8080))
		for _, port := range []int32{80, 6443, 8080} {
			for name, other := range closed {
				g.Expect(dials(sent, other, port)).To(BeFalse(), "%s by %v", name, asked)
				g.Expect(admits(sent, other, port)).To(Equal(port == 8080 && admits(asked, other, port)), "%s by %v", name, asked)
			}
			g.Expect(dials(sent, ownAPI, port)).To(Equal(port == 6443 && dials(asked, ownAPI, port)), "%v", asked)
			for _, inside := range []party{outside, labelled(ownPod, asked)} {
				g.Expect(dials(sent, inside, port)).To(Equal(dials(asked, inside, port)), "%v by %v", inside, asked)
				g.Expect(admits(sent, inside, port)).To(Equal(admits(asked, inside, port)), "%v by %v", inside, asked)
			}
		}
	}
}

func TestAProfileOpensOnlyWhatItNames(t *testing.T) {
	for name, c := range map[string]struct {
		profile infrav1.TenantProfileSpec
		open    []string
	}{
		"nothing":          {},
		"endpoints at all": {infrav1.TenantProfileSpec{Services: infrav1.ServicePolicy{EndpointRanges: []string{"128.0.0.0/1"}}}, []string{"a private host"}},
		"egress":           {infrav1.TenantProfileSpec{Network: infrav1.Network{Egress: infrav1.Ranges{"169.254.0.0/16"}}}, []string{"the metadata server"}},
	} {
		s := acme
		s.Policy.TenantProfileSpec = c.profile
		spec := &newBoundary(s, netpol.Cluster{Inside: netpol.Parse("198.51.100.1")}, netpol.Grant{}, netpol.Grant{}, nil, nil).policies(s, "shop", nil)[0].Spec
		for who, other := range closed {
			NewWithT(t).Expect(dials(spec, other, 80)).To(Equal(slices.Contains(c.open, who)), "%s: %s", name, who)
		}
	}
}

func TestWhatMayDialTheAPIServerMayDialItsPortOfTheWaker(t *testing.T) {
	waker := party{netip.MustParseAddr("10.1.0.9"), labels.Set{corev1.LabelMetadataName: "provider"}, names.WakerLabels()}
	address := []networkingv1.NetworkPolicyPeer{{IPBlock: &networkingv1.IPBlock{CIDR: "10.96.0.7/32"}}}
	for name, c := range map[string]struct {
		rule    networkingv1.NetworkPolicyEgressRule
		allowed bool
	}{
		"everything":    {networkingv1.NetworkPolicyEgressRule{}, true},
		"by address":    {networkingv1.NetworkPolicyEgressRule{To: address}, true},
		"by port":       {networkingv1.NetworkPolicyEgressRule{Ports: netpol.Ports(corev1.ProtocolTCP, 6443)}, true},
		"another port":  {networkingv1.NetworkPolicyEgressRule{To: address, Ports: netpol.Ports(corev1.ProtocolTCP, 80)}, false},
		"a neighbour's": {networkingv1.NetworkPolicyEgressRule{Ports: netpol.Ports(corev1.ProtocolTCP, 10002)}, false},
	} {
		spec := &networkingv1.NetworkPolicySpec{Egress: []networkingv1.NetworkPolicyEgressRule{c.rule}}
		testBoundary.narrow(spec, nil)
		dials := func(port int32) bool {
			return slices.ContainsFunc(spec.Egress, func(r networkingv1.NetworkPolicyEgressRule) bool { return allows(r.To, r.Ports, waker, port) })
		}
		NewWithT(t).Expect([]bool{dials(10001), dials(10002), dials(9443)}).To(Equal([]bool{c.allowed, false, false}), name)
	}
}
