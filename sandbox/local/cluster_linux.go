package local

import (
	"context"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/configure"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/kube"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/state"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/topology"
)

// Kubeconfig returns the super admin's kubeconfig that works from where the caller is.
func (d Driver) Kubeconfig() string {
	if d.entered() {
		return configure.ExecKubeconfig(d.Dir)
	}
	return d.Dir.HostKubeconfig()
}

// InstallAddons adds cluster DNS and the default StorageClass, and records each node's pod range.
func (d Driver) InstallAddons(ctx context.Context, cluster *kube.Client, settings state.Settings) error {
	return configure.Cluster{Dir: d.Dir, Domain: settings.Domain}.InstallAddons(ctx, cluster)
}

// Nodes names the nodes that the sandbox runs itself.
func (Driver) Nodes() []string {
	var names []string
	for _, node := range topology.Nodes {
		names = append(names, node.Name)
	}
	return names
}
