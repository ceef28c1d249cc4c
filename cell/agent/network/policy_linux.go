package network

import (
	"context"
	"fmt"
	"net/netip"
	"strings"
	"sync"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/link"
)

const policyChain = "NESTED-POLICY"

// Filter enforces the pod's NetworkPolicies on the packets that the VM forwards, after kube-proxy has replaced a
// Service's address. As on a node, it allows the VM's own traffic, such as the kubelet's probes. It also allows tunnel
// traffic, which the cell node checks.
type Filter struct {
	mu sync.Mutex
}

// Enforce replaces the rules atomically. They stay in force if the agent exits.
func (f *Filter) Enforce(ctx context.Context, pod netip.Addr, policy link.Policy) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := run(ctx, policyRules(pod, policy), "iptables-restore", "--wait", "--noflush"); err != nil {
		return err
	}
	return jump(ctx, "mangle", "--append", "FORWARD", policyChain)
}

// policyRules returns input for iptables-restore. It uses no ipset, which stock images lack. Each rule's peers get a
// chain, so that they are not repeated for each port. A chain that is no longer needed stays, with no jump to it.
func policyRules(pod netip.Addr, policy link.Policy) string {
	var chains, rules strings.Builder
	declare := func(chain string) { fmt.Fprintf(&chains, ":%s - [0:0]\n", chain) }
	add := func(chain, format string, args ...any) {
		fmt.Fprintf(&rules, "-A %s %s\n", chain, fmt.Sprintf(format, args...))
	}
	declare(policyChain)
	add(policyChain, "-m conntrack --ctstate ESTABLISHED,RELATED -j RETURN")
	// A pod may always call itself, also through a Service.
	add(policyChain, "-s %s -d %[1]s -m conntrack --ctstate DNAT -j RETURN", pod)
	for _, d := range []struct {
		link.Direction
		name, packets, peer string
	}{
		{policy.Ingress, "IN", fmt.Sprint("-d ", pod), "-s"},
		// Egress is not matched by source address, which the pod can forge.
		{policy.Egress, "OUT", fmt.Sprint("! -d ", pod), "-d"},
	} {
		if !d.Isolated {
			continue
		}
		for i, rule := range d.Rules {
			peers := fmt.Sprintf("%s-%s-%d", policyChain, d.name, i)
			declare(peers)
			for _, peer := range rule.Peers {
				add(peers, "%s %s -j ACCEPT", d.peer, peer)
			}
			if len(rule.Ports) == 0 {
				add(policyChain, "%s -j %s", d.packets, peers)
			}
			for _, ports := range rule.Ports {
				add(policyChain, "%s -p %s --dport %d:%d -j %s", d.packets, strings.ToLower(string(ports.Protocol)), ports.First, ports.Last, peers)
			}
		}
		add(policyChain, "%s -j DROP", d.packets)
	}
	return "*mangle\n" + chains.String() + rules.String() + "COMMIT\n"
}
