package inner

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/loopback"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/registry"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/state"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/supervise"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/topology"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/userns"
)

// Namespaces are the clone flags with which the hub and each node are started.
const Namespaces = syscall.CLONE_NEWNS | syscall.CLONE_NEWNET | syscall.CLONE_NEWPID | syscall.CLONE_NEWIPC | syscall.CLONE_NEWUTS

// Hub runs the control planes, the registry, the provisioner, the nodes and the local cloud, until its standard input
// ends. nodeCommand returns the command that calls Node, and cloudCommand calls Cloud.
func Hub(ctx context.Context, dir state.Dir, nodeCommand func(topology.Node) []string, cloudCommand []string) error {
	if err := userns.Confined(); err != nil {
		return err
	}
	// The keeper holds the other end, so even a keeper that is killed outright takes the sandbox with it.
	go exitWithInput()
	if err := setUpHub(dir); err != nil {
		return err
	}
	if err := serve(dir); err != nil {
		return err
	}
	settings, err := dir.Settings()
	if err != nil {
		return err
	}
	daemons := []supervise.Daemon{
		{Name: "resolver", Command: []string{"coredns", "-conf", dir.Config("Corefile")}},
		{Name: "cloud", Command: cloudCommand},
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, layout := range topology.Clusters {
		p, err := newPlane(dir, settings.Domain, layout)
		if err != nil {
			return err
		}
		own := p.daemons()
		for _, node := range p.Nodes {
			own = append(own, supervise.Daemon{
				Name: node.Name, Command: nodeCommand(node), Namespaces: Namespaces,
				Started: func(pid int) error { return connectToBridge(node, pid) },
			})
		}
		daemons = append(daemons, p.whenWanted(own)...)
		group.Go(func() error { return p.provision(ctx) })
	}
	group.Go(func() error { return supervise.Run(ctx, dir.Logs(), daemons) })
	return group.Wait()
}

func exitWithInput() {
	_, _ = io.Copy(io.Discard, os.Stdin)
	os.Exit(1)
}

func setUpHub(dir state.Dir) error {
	if err := os.MkdirAll(dir.Logs(), 0o755); err != nil {
		return err
	}
	if err := syscall.Sethostname([]byte("hub")); err != nil {
		return err
	}
	if err := mountKernel(); err != nil {
		return err
	}
	if err := setUpBridges(); err != nil {
		return err
	}
	return dir.Hub().Lock()
}

// serve starts the registry, the switch for partitions and the far end of the host's connections.
// They last as long as the process.
func serve(dir state.Dir) error {
	relay, err := net.Listen("unix", dir.RelaySocket())
	if err != nil {
		return err
	}
	go loopback.Answer(relay)

	for address, handler := range map[netip.AddrPort]http.Handler{topology.Registry: registry.Store(dir.Images()), topology.Partitions: partitions()} {
		listener, err := net.Listen("tcp", address.String())
		if err != nil {
			return err
		}
		server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}
		go func() { _ = server.Serve(listener) }()
	}
	return nil
}
