package sandbox

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/hack/ociimage"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/install"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/kube"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/parts"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/state"
)

// driver is one way to run the super cluster. All but Start may be called any number of times.
type driver interface {
	// Start launches the cluster and its keeper, in a directory that has only the settings.
	Start(context.Context, parts.Cache, state.Settings) error
	// LoadBaseImages makes sure that the nodes can pull the images that Kubernetes, tenants and tests use.
	LoadBaseImages(context.Context, parts.Cache) error
	// InstallAddons adds cluster DNS and a default StorageClass once the API server is ready.
	InstallAddons(context.Context, *kube.Client, state.Settings) error
	// SetUpCells gives the installed provider a cloud to run cells in, if the driver has one.
	SetUpCells(context.Context, *kube.Client, install.Installer) error
	// Load makes each image the one that a new container with its name runs.
	Load(context.Context, []ociimage.Image) error
	// Provide is Load for images that are worth caching.
	Provide(context.Context, parts.Cache, []ociimage.Image) error
	// Exec replaces this process with the command, with KUBECONFIG set.
	Exec(command []string) error
	// Stop ends whatever runs, including what a crash has left.
	Stop(context.Context) error
	// RunRole runs one of the driver's background processes.
	RunRole(ctx context.Context, role string, args []string) error
	// Kubeconfig is the super admin's, for the caller's network.
	Kubeconfig() string
	// Nodes names the nodes to wait for.
	Nodes() []string
}

func (s Sandbox) driver(name string) (driver, error) {
	all := drivers(s.Dir)
	if d, ok := all[name]; ok {
		return d, nil
	}
	return nil, fmt.Errorf("--driver %q: this system has %s", name, strings.Join(slices.Sorted(maps.Keys(all)), " and "))
}
