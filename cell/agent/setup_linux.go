package agent

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"

	"github.com/vishvananda/netlink"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/agent/config"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/agent/network"
)

// setUp routes the pod's packets and writes the programs' configuration.
func (c *cell) setUp(ctx context.Context, facade net.Listener) (pod network.Pod, settings config.Cell, err error) {
	instance := c.welcome.Instance
	pod.Public, pod.Blocked = c.welcome.Public, c.welcome.Blocked
	if pod.IP, err = netip.ParseAddr(instance.PodIP); err != nil {
		return pod, settings, fmt.Errorf("the pod's address: %w", err)
	}
	if pod.Metadata, err = netip.ParseAddr(c.Metadata.Host()); err != nil {
		return pod, settings, fmt.Errorf("the metadata service's address: %w", err)
	}
	if instance.Peers != "" {
		if pod.Peers, err = netip.ParsePrefix(instance.Peers); err != nil {
			return pod, settings, fmt.Errorf("the other cells' range: %w", err)
		}
	}
	if err := pod.Route(ctx); err != nil {
		return pod, settings, err
	}
	settings = config.Cell{
		Welcome: c.welcome, Dir: runDir, DropIns: c.DropIns, Programs: c.Programs, Credential: localCredential,
		Facade: facade.Addr().(*net.TCPAddr).AddrPort(), Kubelet: kubeletAddress,
		ResolvConf: "/etc/resolv.conf", Systemd: exists("/run/systemd/system"),
	}
	// systemd-resolved's own file names a server on the VM's loopback, which a pod cannot reach.
	if upstream := "/run/systemd/resolve/resolv.conf"; exists(upstream) {
		settings.ResolvConf = upstream
	}
	if settings.MTU, err = mtuOf(instance.HostIP); err != nil {
		return pod, settings, err
	}
	return pod, settings, settings.Write()
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func mtuOf(ip string) (int, error) {
	addresses, err := netlink.AddrList(nil, netlink.FAMILY_V4)
	if err != nil {
		return 0, err
	}
	for _, address := range addresses {
		if address.IP.String() == ip {
			device, err := net.InterfaceByIndex(address.LinkIndex)
			if err != nil {
				return 0, err
			}
			return device.MTU, nil
		}
	}
	return 0, fmt.Errorf("no interface has the VM's address %s", ip)
}
