package local

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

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

// Furnish adds cluster DNS and the default StorageClass, and records each node's pod range.
func (d Driver) Furnish(ctx context.Context, cluster *kube.Client, settings state.Settings) error {
	addons, err := configure.Cluster{Dir: d.Dir, Domain: settings.Domain}.Addons()
	if err != nil {
		return err
	}
	if err := cluster.ApplyYAML(ctx, addons); err != nil {
		return err
	}
	for _, node := range topology.Nodes {
		if err := cluster.WaitForNodeAddress(ctx, node.Name); err != nil {
			return err
		}
		patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"podCIDR":%q,"podCIDRs":[%[1]q]}}`, node.Pods))
		if err := cluster.Patch(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node.Name}}, patch); err != nil {
			return err
		}
	}
	return nil
}

// Nodes names the nodes that the sandbox runs itself.
func (Driver) Nodes() []string {
	var names []string
	for _, node := range topology.Nodes {
		names = append(names, node.Name)
	}
	return names
}
