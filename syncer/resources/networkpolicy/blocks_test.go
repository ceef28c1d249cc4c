package networkpolicy

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/netip"
	"testing"

	. "github.com/onsi/gomega"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/netpol"
)

// labelled returns the copy of a tenant's pod, as the syncer labels it under a policy.
func labelled(p party, spec *networkingv1.NetworkPolicySpec) party {
	p.pod = maps.Clone(p.pod)
	p.pod[keys.Shard] = "0"
	for _, key := range labelsFor(&networkingv1.NetworkPolicy{Spec: *spec}, []netip.Addr{p.address}) {
		p.pod[key] = "true"
	}
	return p
}

func bothWays(blocks ...networkingv1.IPBlock) *networkingv1.NetworkPolicySpec {
	var peers []networkingv1.NetworkPolicyPeer
	for i := range blocks {
		peers = append(peers, networkingv1.NetworkPolicyPeer{IPBlock: &blocks[i]})
	}
	return &networkingv1.NetworkPolicySpec{
		Ingress: []networkingv1.NetworkPolicyIngressRule{{From: peers}}, Egress: []networkingv1.NetworkPolicyEgressRule{{To: peers}},
	}
}

var (
	sharedPod = party{netip.MustParseAddr("10.1.1.7"), labels.Set{"kubernetes.io/metadata.name": "tools"}, labels.Set{"app": "cache"}}
	ranged    = newBoundary(acme, netpol.Cluster{Inside: netpol.Parse("10.1.0.0/23"), PodRanges: map[string][]string{"": {"10.1.0.0/23"}}}, netpol.Grant{}, netpol.Grant{},
		[]netpol.Grant{{Pods: netpol.PodsIn("tools", sharedPod.pod), Service: netip.MustParseAddr("10.96.0.9")}}, nil)
)

func TestAnIPBlockHoldsThePodsWhoseAddressesItHolds(t *testing.T) {
	g, r := NewWithT(t), rand.New(rand.NewPCG(2, 0))
	// The third range is that of cells, which no node states.
	address := func() netip.Addr {
		return netip.MustParseAddr(fmt.Sprint([]string{"10.1.0.", "10.1.1.", "172.31.0.", "203.0.113."}[r.IntN(4)], r.IntN(8)))
	}
	prefix := func(bits ...int) netip.Prefix { return netip.PrefixFrom(address(), bits[r.IntN(len(bits))]).Masked() }
	outcomes := map[bool]int{}
	for range 1000 {
		var blocks []networkingv1.IPBlock
		for range 1 + r.IntN(2) {
			whole := prefix(0, 0, 1, 8, 16, 23, 24, 30, 32)
			block := networkingv1.IPBlock{CIDR: whole.String()}
			for range r.IntN(3) {
				if part := prefix(8, 16, 23, 24, 30, 32); whole.Overlaps(part) && part.Bits() > whole.Bits() {
					block.Except = append(block.Except, part.String())
				}
			}
			blocks = append(blocks, block)
		}
		asked := bothWays(blocks...)
		sent := asked.DeepCopy()
		ranged.narrow(sent, nil)
		for range 8 {
			at := address()
			want := dials(asked, party{address: at}, 80)
			allowed := func(p party) []bool { return []bool{dials(sent, p, 80), admits(sent, p, 80)} }
			if netpol.Public(at) {
				g.Expect(allowed(party{address: at})).To(HaveEach(want), "the host %s by %v", at, blocks)
				continue
			}
			outcomes[want]++
			g.Expect(allowed(labelled(party{at, ownPod.namespace, ownPod.pod}, asked))).To(HaveEach(want), "the pod %s by %v", at, blocks)
			// A neighbour with the same policy has the same labels.
			g.Expect(allowed(labelled(party{at, labels.Set{keys.Tenant: "two"}, ownPod.pod}, asked))).To(HaveEach(false), "a neighbour by %v", blocks)
			if !want && ranged.podRanges.Contains(at) {
				g.Expect(allowed(party{at, ownPod.namespace, labels.Set{"k8s-app": "kube-dns"}})).To(HaveEach(false), "DNS at %s by %v", at, blocks)
				g.Expect(admits(sent, party{at, labels.Set{}, labels.Set{}}, 80)).To(BeFalse(), "a platform pod at %s by %v", at, blocks)
			}
		}
	}
	g.Expect(outcomes).To(HaveEach(BeNumerically(">", 1000)))
}

func TestAnIPBlockAndThePodsThatAreNoCopies(t *testing.T) {
	dns := party{netip.MustParseAddr("10.1.0.9"), ownPod.namespace, labels.Set{"k8s-app": "kube-dns"}}
	controller := party{netip.MustParseAddr("10.1.1.9"), labels.Set{}, labels.Set{"app": "ingress"}}
	for _, c := range []struct {
		block                   networkingv1.IPBlock
		dns, controller, shared bool
	}{
		{networkingv1.IPBlock{CIDR: "0.0.0.0/0"}, true, true, true},
		{networkingv1.IPBlock{CIDR: "0.0.0.0/0", Except: []string{"169.254.169.254/32"}}, true, true, true},
		{networkingv1.IPBlock{CIDR: "0.0.0.0/0", Except: []string{"10.96.0.0/12"}}, true, true, true},
		{networkingv1.IPBlock{CIDR: "10.1.0.0/16"}, true, true, true},
		{networkingv1.IPBlock{CIDR: "0.0.0.0/0", Except: []string{"10.1.0.0/16"}}, false, false, false},
		{networkingv1.IPBlock{CIDR: "::/0"}, false, false, false},
		{networkingv1.IPBlock{CIDR: "10.96.0.9/32"}, false, false, true},
	} {
		sent := bothWays(c.block)
		ranged.narrow(sent, nil)
		NewWithT(t).Expect([]bool{dials(sent, dns, 53), admits(sent, controller, 80), dials(sent, sharedPod, 80)}).
			To(Equal([]bool{c.dns, c.controller, c.shared}), "%v", c.block)
	}
}
