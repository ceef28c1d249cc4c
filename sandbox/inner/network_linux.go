package inner

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"strings"

	"github.com/vishvananda/netlink"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/kube"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/topology"
)

const uplinkName = "eth0"

// bridgeOf fits into the 15 characters that a link's name may have.
func bridgeOf(c topology.Cluster) string { return c.Own("br0") }

// setUpBridges gives the hub its routes. It has no default route, and no link leaves the sandbox.
func setUpBridges() error {
	for i, c := range topology.Clusters {
		bridge := &netlink.Bridge{LinkAttrs: netlink.NewLinkAttrs()}
		bridge.Name = bridgeOf(c)
		// Without an address of its own, a bridge takes a new one as ports are added, and the nodes lose sight of it.
		bridge.HardwareAddr = net.HardwareAddr{0x02, 0, 0, 0, byte(i), 1}
		if err := netlink.LinkAdd(bridge); err != nil {
			return fmt.Errorf("creating a bridge: %w", err)
		}
		// The hub has no kube-proxy, so it borrows a node's.
		routes := map[netip.Prefix]netip.Addr{c.Services: c.Nodes[0].IP}
		for _, node := range c.Nodes {
			routes[node.Pods] = node.IP
		}
		if err := errors.Join(setUpLink(bridge, netip.PrefixFrom(c.APIServer.Addr(), c.Hosts.Bits()), routes), forward(bridge.Name)); err != nil {
			return err
		}
	}
	bridge, err := netlink.LinkByName(bridgeOf(topology.Super))
	if err != nil {
		return err
	}
	for _, address := range []netip.Addr{topology.Metadata.Addr(), topology.Outside} {
		if err := netlink.AddrAdd(bridge, &netlink.Addr{IPNet: single(address)}); err != nil {
			return fmt.Errorf("adding the address %s: %w", address, err)
		}
	}
	return nil
}

// connectToBridge joins the network namespace of a process to the bridge.
func connectToBridge(node topology.Node, pid int) error {
	bridge, err := netlink.LinkByName(bridgeOf(topology.Named(node.Target)))
	if err != nil {
		return err
	}
	// The link of a node that has just ended goes away only some time later.
	if old, err := netlink.LinkByName(node.ID()); err == nil {
		_ = netlink.LinkDel(old)
	}
	attrs := netlink.NewLinkAttrs()
	attrs.Name, attrs.MasterIndex, attrs.Flags = node.ID(), bridge.Attrs().Index, net.FlagUp
	veth := netlink.NewVeth(attrs)
	veth.PeerName, veth.PeerNamespace = uplinkName, netlink.NsPid(pid)
	if err := netlink.LinkAdd(veth); err != nil {
		return fmt.Errorf("creating a veth pair: %w", err)
	}
	return nil
}

func setUpNodeNetwork(ctx context.Context, node topology.Node) error {
	var uplink netlink.Link
	err := kube.Until(ctx, uplinkName, func(context.Context) (err error) {
		uplink, err = netlink.LinkByName(uplinkName)
		return err
	})
	if err != nil {
		return err
	}
	own := topology.Named(node.Target)
	routes := map[netip.Prefix]netip.Addr{netip.PrefixFrom(netip.IPv4Unspecified(), 0): own.APIServer.Addr()}
	for _, other := range own.Nodes {
		if other != node {
			routes[other.Pods] = other.IP
		}
	}
	if err := setUpLink(uplink, netip.PrefixFrom(node.IP, own.Hosts.Bits()), routes); err != nil {
		return err
	}
	if err := forward(uplinkName); err != nil {
		return err
	}
	return refuseOutside(ctx)
}

// forward makes this network namespace a router. Everything under /proc/sys/net/ipv4 belongs to it.
func forward(link string) error {
	for name, value := range map[string]string{"ip_forward": "1", "conf/all/send_redirects": "0", "conf/" + link + "/send_redirects": "0"} {
		if err := os.WriteFile("/proc/sys/net/ipv4/"+name, []byte(value), 0); err != nil {
			return err
		}
	}
	return nil
}

// refuseOutside makes a connection to any other address fail at once. The hub would refuse it too, but the kernel
// limits the rate of those answers. It also catches a cluster IP that this kube-proxy does not know, which would loop
// until it expired, or in a cell lead to a Service that a real VPC has no route to.
func refuseOutside(ctx context.Context) error {
	inside := fmt.Sprint(topology.Cells, ",", topology.Outside)
	for _, c := range topology.Clusters {
		inside += fmt.Sprint(",", c.Hosts, ",", c.Pods)
	}
	return restoreRules(ctx, fmt.Sprintf(`*filter
:SANDBOX-OUTSIDE - [0:0]
-A SANDBOX-OUTSIDE -d %s -j RETURN
-A SANDBOX-OUTSIDE -p tcp -j REJECT --reject-with tcp-reset
-A SANDBOX-OUTSIDE -j REJECT --reject-with icmp-net-unreachable
-A FORWARD -j SANDBOX-OUTSIDE
COMMIT
`, inside))
}

func restoreRules(ctx context.Context, rules string) error {
	cmd := exec.CommandContext(ctx, "iptables-restore", "--noflush")
	cmd.Stdin = strings.NewReader(rules)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("iptables-restore: %w: %s", err, out)
	}
	return nil
}

func setUpLink(link netlink.Link, address netip.Prefix, gateways map[netip.Prefix]netip.Addr) error {
	lo, err := netlink.LinkByName("lo")
	if err != nil {
		return err
	}
	for _, l := range []netlink.Link{lo, link} {
		if err := netlink.LinkSetUp(l); err != nil {
			return fmt.Errorf("bringing up %s: %w", l.Attrs().Name, err)
		}
	}
	if err := netlink.AddrAdd(link, &netlink.Addr{IPNet: ipNet(address)}); err != nil {
		return fmt.Errorf("adding address %s: %w", address, err)
	}
	for to, gateway := range gateways {
		if err := netlink.RouteAdd(via(link, to, gateway)); err != nil {
			return fmt.Errorf("adding a route to %s: %w", to, err)
		}
	}
	return nil
}

func ipNet(p netip.Prefix) *net.IPNet {
	return &net.IPNet{IP: p.Addr().AsSlice(), Mask: net.CIDRMask(p.Bits(), p.Addr().BitLen())}
}

func single(address netip.Addr) *net.IPNet { return ipNet(netip.PrefixFrom(address, address.BitLen())) }

// via is a route to a gateway on the link, whatever the link's own subnet.
func via(link netlink.Link, to netip.Prefix, gateway netip.Addr) *netlink.Route {
	return &netlink.Route{LinkIndex: link.Attrs().Index, Dst: ipNet(to), Gw: gateway.AsSlice(), Flags: int(netlink.FLAG_ONLINK)}
}
