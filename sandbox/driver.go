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
	// Stock makes sure that the nodes can pull the images that Kubernetes, tenants and tests use.
	Stock(context.Context, parts.Cache) error
	// Furnish adds cluster DNS and a default StorageClass once the API server is ready.
	Furnish(context.Context, *kube.Client, state.Settings) error
	// OfferCells gives the installed provider a cloud to run cells in, if the driver has one.
	OfferCells(context.Context, *kube.Client, install.Installer) error
	// Load makes the images what a new container of that name runs.
	Load(context.Context, []ociimage.Image) error
	// Provide is Load for images that are worth caching.
	Provide(context.Context, parts.Cache, []ociimage.Image) error
	// Exec replaces this process with the command, with KUBECONFIG set.
	Exec(command []string) error
	// Stop ends whatever runs, be it only a remnant.
	Stop(context.Context) error
	// Play runs one of the driver's background processes.
	Play(ctx context.Context, role string, args []string) error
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
