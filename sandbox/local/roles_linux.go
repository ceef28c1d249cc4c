package local

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"

	"golang.org/x/sync/errgroup"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/debian"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/inner"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/keeper"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/kube"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/loopback"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/topology"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/userns"
)

// The roles in which the driver runs its own program again.
const (
	hubRole     = "hub"
	nodeRole    = "node"
	cloudRole   = "cloud"
	machineRole = "machine"
	enterRole   = "enter"
)

// RunRole runs one of the driver's background processes.
func (d Driver) RunRole(ctx context.Context, role string, args []string) error {
	switch role {
	case keeper.Role:
		return d.keep(ctx)
	case hubRole:
		node := func(n topology.Node) []string { return keeper.Command(d.Dir, nodeRole, n.ID()) }
		return inner.Hub(ctx, d.Dir, node, keeper.Command(d.Dir, cloudRole))
	case cloudRole:
		return inner.Cloud(ctx, d.Dir, keeper.Command(d.Dir, machineRole))
	case machineRole:
		return inner.Machine(ctx, d.Dir)
	case enterRole:
		return d.enterAsUser(args)
	case nodeRole:
		for _, node := range topology.AllNodes() {
			if len(args) == 1 && args[0] == node.ID() {
				return inner.Node(ctx, d.Dir, node)
			}
		}
	}
	return fmt.Errorf("no such role: %s %q", role, args)
}

// keep runs the hub and the host's end of the loopback ports. The super cluster's port is descriptor 3.
func (d Driver) keep(ctx context.Context) error {
	if err := d.Dir.Keeper().Lock(); err != nil {
		return err
	}
	port := os.NewFile(3, "port")
	listener, err := net.FileListener(port)
	if err := errors.Join(err, port.Close()); err != nil {
		return err
	}
	relay := loopback.Through(d.Dir.RelaySocket())
	go relay.Forward(ctx, listener, topology.APIServer.String)
	cluster, err := kube.Connect(d.Dir.HostKubeconfig())
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return d.runHub(ctx) })
	group.Go(func() error { return cluster.RunController(ctx, loopback.NewServices(relay).SetUp) })
	return group.Wait()
}

// runHub returns when every process of the sandbox is gone: the kernel lets the hub be waited for only then.
func (d Driver) runHub(ctx context.Context) error {
	mapping, err := userns.ForCaller()
	if err != nil {
		return err
	}
	command := keeper.Command(d.Dir, hubRole)
	hub := exec.CommandContext(ctx, command[0], command[1:]...)
	hub.Env = []string{"PATH=" + d.Dir.Program("") + ":" + debian.SystemPath}
	hub.Stdout, hub.Stderr = os.Stdout, os.Stderr
	// The pipe stays open, and unwritten, until this process or the hub ends.
	if _, err := hub.StdinPipe(); err != nil {
		return err
	}
	if err := mapping.Start(hub, inner.Namespaces); err != nil {
		return err
	}
	return errors.Join(errors.New("the hub ended"), hub.Wait())
}
