package inner

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"syscall"

	"github.com/vishvananda/netlink"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/userdata"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/ec2"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/state"
)

// hypervisor runs each machine of the local cloud in namespaces of its own.
type hypervisor struct {
	dir        state.Dir
	command    []string
	metadata   metadataServices
	peerGroups peerGroups
}

// boot is an ec2.Boot.
func (h *hypervisor) boot(ctx context.Context, machine ec2.Machine) (err error) {
	agent, err := userdata.Parse(machine.UserData)
	if err != nil {
		return err
	}
	spec := machineSpec{Home: filepath.Join(h.dir.Machines(), path.Base(machine.ID)), IP: machine.HostIP, PodIP: machine.PodIP, GPUs: machine.GPUs, Agent: agent}
	defer func() { err = errors.Join(err, os.RemoveAll(spec.Home)) }()
	defer h.metadata.add(machine)()

	var output bytes.Buffer
	cmd := exec.CommandContext(ctx, h.command[0], h.command[1:]...)
	cmd.Stdout, cmd.Stderr = &output, &output
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: Namespaces, Setsid: true}
	input, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	veth := vethOf(machine, cmd.Process.Pid)
	// Left to the kernel, the link and its routes would go only some time after the machine.
	defer func() { _ = netlink.LinkDel(veth) }()
	defer func() { _ = h.peerGroups.set(context.WithoutCancel(ctx), veth.Name, "") }()
	if err = errors.Join(h.peerGroups.set(ctx, veth.Name, machine.PeerGroup), attach(veth, machine)); err == nil {
		err = json.NewEncoder(input).Encode(spec)
	}
	if err != nil {
		_ = cmd.Process.Kill()
	}
	// The first process of a PID namespace can be waited for only when all the others are gone.
	err = errors.Join(err, cmd.Wait())
	if ctx.Err() != nil {
		return nil
	}
	return fmt.Errorf("%w: %s", err, &output)
}

// move is an iaas.Move.
func (h *hypervisor) move(host netip.Addr, group string) {
	if err := h.peerGroups.set(context.Background(), vethName(host), group); err != nil {
		fmt.Fprintf(os.Stderr, "moving %s: %v\n", host, err)
	}
}

func vethName(host netip.Addr) string { return fmt.Sprintf("vm%x", host.AsSlice()) }

func vethOf(machine ec2.Machine, pid int) *netlink.Veth {
	attrs := netlink.NewLinkAttrs()
	attrs.Name, attrs.Flags = vethName(machine.HostIP), net.FlagUp
	veth := netlink.NewVeth(attrs)
	veth.PeerName, veth.PeerNamespace = uplinkName, netlink.NsPid(pid)
	return veth
}

// attach has the hub deliver both of the machine's addresses to it, as a VPC does.
func attach(veth *netlink.Veth, machine ec2.Machine) error {
	if old, err := netlink.LinkByName(veth.Name); err == nil {
		_ = netlink.LinkDel(old)
	}
	if err := netlink.LinkAdd(veth); err != nil {
		return fmt.Errorf("creating a veth pair: %w", err)
	}
	for _, address := range []netip.Addr{machine.HostIP, machine.PodIP} {
		if err := netlink.RouteReplace(via(veth, netip.PrefixFrom(address, address.BitLen()), machine.HostIP)); err != nil {
			return fmt.Errorf("adding a route to %s: %w", address, err)
		}
	}
	return nil
}
