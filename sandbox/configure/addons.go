package configure

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/kube"
)

// InstallAddons applies the add-ons, and records each node's pod range.
func (c Cluster) InstallAddons(ctx context.Context, cluster *kube.Client) error {
	addons, err := c.Addons()
	if err != nil {
		return err
	}
	if err := cluster.WaitForAPIServer(ctx); err != nil {
		return err
	}
	if err := cluster.ApplyYAML(ctx, addons); err != nil {
		return err
	}
	for _, node := range c.layout().Nodes {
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
