package inner

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/userdata"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/configure"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/state"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/supervise"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/topology"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/userns"
)

// machineSpec is what a machine reads from its standard input, once it is plugged in.
type machineSpec struct {
	// Home holds all the machine's files.
	Home      string
	IP, PodIP netip.Addr
	GPUs      int
	Agent     userdata.Agent
}

// Machine does what cloud-init and systemd do on a baked image: it runs the agent, until its standard input ends.
func Machine(ctx context.Context, dir state.Dir) error {
	if err := userns.Confined(); err != nil {
		return err
	}
	var spec machineSpec
	if err := json.NewDecoder(os.Stdin).Decode(&spec); err != nil {
		return err
	}
	go exitWithInput()
	config := filepath.Join(spec.Home, "etc", filepath.Base(userdata.ConfigFile))
	for _, step := range []func() error{
		func() error {
			return syscall.Sethostname([]byte("ip-" + strings.ReplaceAll(spec.IP.String(), ".", "-")))
		},
		mountKernel,
		// Before /run is replaced, as the host's file may be a link into it.
		func() error { return mount(dir.Config("resolv.conf"), "/etc/resolv.conf", "", unix.MS_BIND) },
		func() error { return mountNodeFiles(dir, spec.Home) },
		func() error { return setUpMachineNetwork(ctx, spec.IP) },
		func() error { return emulateGuestAgent(spec) },
		func() error { return os.CopyFS(filepath.Dir(config), os.DirFS(configure.CellImage(dir))) },
		func() error { return writeAgent(config, spec.Agent) },
		func() error { return describeGPUs(spec.GPUs) },
		func() error {
			return os.Setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", "http://"+topology.Metadata.String())
		},
		func() error { return os.Setenv("GCE_METADATA_HOST", topology.Metadata.String()) },
	} {
		if err := step(); err != nil {
			return err
		}
	}
	return supervise.Run(ctx, spec.Home, []supervise.Daemon{{Name: "cell-agent", Command: []string{dir.Program("cell-agent"), "--config", config}}})
}

func setUpMachineNetwork(ctx context.Context, address netip.Addr) error {
	uplink, err := netlink.LinkByName(uplinkName)
	if err != nil {
		return err
	}
	routes := map[netip.Prefix]netip.Addr{netip.PrefixFrom(netip.IPv4Unspecified(), 0): topology.Hub}
	if err := setUpLink(uplink, netip.PrefixFrom(address, address.BitLen()), routes); err != nil {
		return err
	}
	return refuseOutside(ctx)
}

// emulateGuestAgent claims the pod's address for the machine, as Google's guest agent does with an alias address.
func emulateGuestAgent(spec machineSpec) error {
	uplink, err := netlink.LinkByName(uplinkName)
	if err != nil || spec.Agent.Cloud != "gce" {
		return err
	}
	return netlink.RouteAdd(&netlink.Route{
		LinkIndex: uplink.Attrs().Index, Dst: single(spec.PodIP), Table: unix.RT_TABLE_LOCAL, Type: unix.RTN_LOCAL, Scope: netlink.SCOPE_HOST, Protocol: 66,
	})
}

// describeGPUs writes a CDI spec of made-up GPUs. A container that is given number N has SANDBOX_GPU_N=1.
func describeGPUs(count int) error {
	if count == 0 {
		return nil
	}
	spec := "cdiVersion: 0.5.0\nkind: nvidia.com/gpu\ndevices:\n"
	for n := range count {
		spec += fmt.Sprintf("- {name: \"%d\", containerEdits: {env: [SANDBOX_GPU_%[1]d=1]}}\n", n)
	}
	return state.Write("/run/cdi/nvidia.yaml", strings.NewReader(spec), 0o644)
}

func writeAgent(path string, agent userdata.Agent) error {
	content, err := json.Marshal(agent)
	if err != nil {
		return err
	}
	return state.Write(path, bytes.NewReader(content), 0o644)
}
