// Package kind is the driver that runs the super cluster in Docker, through the kind library.
//
// It is untested: it was written on a machine with no Docker engine.
package kind

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"

	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"
	"sigs.k8s.io/kind/pkg/cluster"
	"sigs.k8s.io/kind/pkg/cluster/nodes"
	"sigs.k8s.io/kind/pkg/cluster/nodeutils"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/hack/ociimage"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/execve"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/install"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/keeper"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/kube"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/loopback"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/parts"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/state"
)

// Name is what --driver calls this driver.
const Name = "kind"

// The control plane's node takes pods too, to make two.
const kubeadmPatches = `kind: InitConfiguration
nodeRegistration: {taints: []}`

// Driver runs one sandbox.
type Driver struct {
	Dir state.Dir
}

func (d Driver) name() string { return "nested-" + d.Dir.Name() }

func provider() *cluster.Provider { return cluster.NewProvider(cluster.ProviderWithDocker()) }

// Start creates the cluster.
func (d Driver) Start(ctx context.Context, _ parts.Cache, settings state.Settings) error {
	if out, err := exec.CommandContext(ctx, "docker", "ps").CombinedOutput(); err != nil {
		return fmt.Errorf("the kind driver needs a running Docker engine: %w\n%s", err, out)
	}
	if err := os.WriteFile(d.marker(), nil, 0o600); err != nil {
		return err
	}
	config := &v1alpha4.Cluster{
		Nodes: []v1alpha4.Node{{Role: v1alpha4.ControlPlaneRole}, {Role: v1alpha4.WorkerRole}},
		KubeadmConfigPatches: []string{
			kubeadmPatches, fmt.Sprintf("kind: ClusterConfiguration\nnetworking: {dnsDomain: %q}", settings.Domain),
		},
	}
	err := provider().Create(d.name(), cluster.CreateWithV1Alpha4Config(config),
		cluster.CreateWithNodeImage("kindest/node:"+parts.Super.Version), cluster.CreateWithKubeconfigPath(d.Kubeconfig()))
	if err != nil {
		return err
	}
	return keeper.Start(ctx, d.Dir)
}

// marker exists once there may be containers. Without it, Stop does not need Docker.
func (d Driver) marker() string { return d.Dir.Join("kind-cluster") }

// Stop deletes the cluster.
func (d Driver) Stop(ctx context.Context) error {
	if err := keeper.Stop(ctx, d.Dir.Keeper()); err != nil {
		return err
	}
	if _, err := os.Stat(d.marker()); os.IsNotExist(err) {
		return nil
	}
	return provider().Delete(d.name(), d.Kubeconfig())
}

// Kubeconfig returns the super admin's kubeconfig.
func (d Driver) Kubeconfig() string { return d.Dir.HostKubeconfig() }

// Nodes names the nodes.
func (d Driver) Nodes() []string { return []string{d.name() + "-control-plane", d.name() + "-worker"} }

// LoadBaseImages has nothing to do: the nodes pull the published images.
func (Driver) LoadBaseImages(context.Context, parts.Cache) error { return nil }

// InstallAddons has nothing to do: kind brings cluster DNS and a default StorageClass.
func (Driver) InstallAddons(context.Context, *kube.Client, state.Settings) error { return nil }

// Provide is Load.
func (d Driver) Provide(ctx context.Context, _ parts.Cache, images []ociimage.Image) error {
	return d.Load(ctx, images)
}

// Load imports the images on every node.
func (d Driver) Load(_ context.Context, images []ociimage.Image) error {
	all, err := provider().ListInternalNodes(d.name())
	if err != nil {
		return err
	}
	for _, node := range all {
		for _, image := range images {
			archive, w := io.Pipe()
			go func() { _ = w.CloseWithError(tarball.Write(image.Tag, image, w)) }()
			err := nodeutils.LoadImageArchive(node, archive)
			_ = archive.Close()
			if err != nil {
				return fmt.Errorf("loading %s on %s: %w", image.Tag, node, err)
			}
		}
	}
	return nil
}

// Exec replaces this process with the command. It stays on the host's network.
func (d Driver) Exec(command []string) error {
	if err := os.Setenv("KUBECONFIG", d.Kubeconfig()); err != nil {
		return err
	}
	return execve.Command(command)
}

// RunRole runs the keeper, which forwards loopback ports to the tenants' API servers through a node.
func (d Driver) RunRole(ctx context.Context, role string, _ []string) error {
	if role != keeper.Role {
		return fmt.Errorf("no such role: %s", role)
	}
	if err := d.Dir.Keeper().Lock(); err != nil {
		return err
	}
	all, err := provider().ListInternalNodes(d.name())
	if err != nil {
		return err
	}
	node, err := nodeutils.BootstrapControlPlaneNode(all)
	if err != nil {
		return err
	}
	client, err := kube.Connect(d.Kubeconfig())
	if err != nil {
		return err
	}
	return client.RunController(ctx, loopback.NewServices(relayThrough(node)).SetUp)
}

func relayThrough(node nodes.Node) loopback.Relay {
	const script = `exec 3<>"/dev/tcp/${1%:*}/${1##*:}" || exit; cat <&0 >&3 & cat <&3 & wait -n; kill $(jobs -p) 2>/dev/null; true`
	return func(ctx context.Context, conn net.Conn, address string) error {
		return node.CommandContext(ctx, "bash", "-c", script, "relay", address).SetStdin(conn).SetStdout(conn).Run()
	}
}

// SetUpCells does nothing: the local cloud needs the hub.
func (Driver) SetUpCells(context.Context, *kube.Client, install.Installer) error { return nil }
