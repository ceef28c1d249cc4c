package inner

import (
	"context"
	"io"
	"net"
	"net/http"
	"os"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/kube"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/loopback"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/registry"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/state"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/storage"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/supervise"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/topology"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/userns"
)

// Namespaces are the clone flags with which the hub and each node are started.
const Namespaces = syscall.CLONE_NEWNS | syscall.CLONE_NEWNET | syscall.CLONE_NEWPID | syscall.CLONE_NEWIPC | syscall.CLONE_NEWUTS

// Hub runs the control plane, the registry, the provisioner, the nodes and the local cloud, until its standard input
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
	cluster, err := kube.Connect(dir.Config("hub.kubeconfig"))
	if err != nil {
		return err
	}

	settings, err := dir.Settings()
	if err != nil {
		return err
	}
	daemons := controlPlane(dir, settings.Domain, cluster)
	daemons = append(daemons, supervise.Daemon{Name: "cloud", Command: cloudCommand})
	for _, node := range topology.Nodes {
		daemons = append(daemons, supervise.Daemon{
			Name: node.Name, Command: nodeCommand(node), Namespaces: Namespaces,
			Started: func(pid int) error { return plugIn(node, pid) },
		})
	}
	provisioner := &storage.Provisioner{Dir: dir.Inside("volumes")}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return supervise.Run(ctx, dir.Logs(), daemons) })
	group.Go(func() error { return cluster.RunController(ctx, provisioner.SetUp) })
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
	if err := setUpBridge(); err != nil {
		return err
	}
	return dir.Hub().Claim()
}

// serve starts the registry and the far end of the host's connections. They last as long as the process.
func serve(dir state.Dir) error {
	relay, err := net.Listen("unix", dir.RelaySocket())
	if err != nil {
		return err
	}
	go loopback.Answer(relay)

	pulls, err := net.Listen("tcp", topology.Registry.String())
	if err != nil {
		return err
	}
	server := &http.Server{Handler: registry.Store(dir.Images()), ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(pulls) }()
	return nil
}
