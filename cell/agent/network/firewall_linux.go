// Package network prepares the VM's network for its pod.
package network

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// private lists the ranges that can reply to the pod's own address.
const private = "10.0.0.0/8,100.64.0.0/10,172.16.0.0/12,192.168.0.0/16"

// Pod holds the pod's network settings.
type Pod struct {
	IP netip.Addr
	// Metadata is the address that the pod must not reach.
	Metadata netip.Addr
	// Blocked are TCP endpoints that the pod must not reach either. 0.0.0.0 stands for every private address.
	Blocked []netip.AddrPort
	// Public says that the VM has a public address. The cloud maps it to the VM's first address only.
	Public bool
	// Peers, if valid, is the range of the other cells, which accept traffic only from the VM's primary address.
	Peers netip.Prefix
}

// Route makes the VM forward the pod's packets, except those to the metadata service and to blocked endpoints. It is
// idempotent.
func (p Pod) Route(ctx context.Context) error {
	// In the mangle table, no rule of kube-proxy's can accept a packet first.
	tables := "*mangle\n:NESTED-CELL - [0:0]\n"
	// In GCE the metadata service's address is also the VM's resolver.
	tables += fmt.Sprintf("-A NESTED-CELL -d %s -p udp --dport 53 -j RETURN\n-A NESTED-CELL -d %[1]s -p tcp --dport 53 -j RETURN\n", p.Metadata)
	tables += fmt.Sprintf("-A NESTED-CELL -d %s -j DROP\n", p.Metadata)
	for _, blocked := range p.Blocked {
		to := blocked.Addr().String()
		if blocked.Addr().IsUnspecified() {
			to = private
		}
		tables += fmt.Sprintf("-A NESTED-CELL -s %s -d %s -p tcp --dport %d -j DROP\n", p.IP, to, blocked.Port())
	}
	// This rule decides nothing. It has the kernel load connection tracking, without which kube-proxy does not start.
	tables += "-A NESTED-CELL -m conntrack --ctstate NEW -j RETURN\nCOMMIT\n"
	masquerading := p.masquerading()
	if masquerading != "" {
		tables += "*nat\n:NESTED-CELL - [0:0]\n" + masquerading + "COMMIT\n"
	}
	if err := run(ctx, tables, "iptables-restore", "--wait", "--noflush"); err != nil {
		return err
	}
	// This chain comes before the pod's policies, so that they cannot allow what it blocks.
	if err := jump(ctx, "mangle", "--insert", "FORWARD", "NESTED-CELL"); err != nil {
		return err
	}
	if masquerading != "" {
		if err := jump(ctx, "nat", "--append", "POSTROUTING", "NESTED-CELL"); err != nil {
			return err
		}
	}
	return enable("ip_forward")
}

// jump adds a jump from one chain to another, unless there is one. The command is --append or --insert.
func jump(ctx context.Context, table, command, from, to string) error {
	common, rule := []string{"--wait", "--table", table}, []string{from, "--jump", to}
	if run(ctx, "", "iptables", slices.Concat(common, []string{"--check"}, rule)...) == nil {
		return nil
	}
	return run(ctx, "", "iptables", slices.Concat(common, []string{command}, rule)...)
}

// masquerading returns the rules by which the pod calls from the VM's first address.
func (p Pod) masquerading() (rules string) {
	if p.Peers.IsValid() {
		rules += fmt.Sprintf("-A NESTED-CELL -s %s -d %s -j MASQUERADE\n", p.IP, p.Peers)
	}
	if p.Public {
		rules += fmt.Sprintf("-A NESTED-CELL -d %s -j RETURN\n-A NESTED-CELL -s %s -j MASQUERADE\n", private, p.IP)
	}
	return rules
}

// ServicesRouted reports whether kube-proxy has written its rules. Its health check passes before that.
func ServicesRouted(ctx context.Context) bool {
	return run(ctx, "", "iptables", "--wait", "--table", "nat", "--list-rules", "KUBE-MARK-MASQ") == nil
}

func enable(sysctl string) error {
	return os.WriteFile("/proc/sys/net/ipv4/"+sysctl, []byte("1"), 0)
}

func run(ctx context.Context, input, program string, args ...string) error {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stdin = strings.NewReader(input)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", program, err, out)
	}
	return nil
}
