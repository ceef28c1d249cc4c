package node

import (
	"context"
	"fmt"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

// labelLeader moves the label that the cells' Service selects to this replica's pod. Readiness cannot select the
// leader, because a standby that is not ready would block every rollout.
func labelLeader(ctx context.Context, pods typedcorev1.PodInterface, self string) error {
	label := func(pod, value string) error {
		patch := fmt.Appendf(nil, `{"metadata":{"labels":{%q:%s}}}`, keys.Leader, value)
		_, err := pods.Patch(ctx, pod, types.MergePatchType, patch, metav1.PatchOptions{})
		return err
	}
	if err := label(self, strconv.Quote(names.CellNode)); err != nil {
		return fmt.Errorf("labelling the leader's pod: %w", err)
	}
	earlier, err := pods.List(ctx, metav1.ListOptions{LabelSelector: keys.Leader + "=" + names.CellNode})
	if err != nil {
		return err
	}
	for _, pod := range earlier.Items {
		if pod.Name != self {
			if err := label(pod.Name, "null"); client.IgnoreNotFound(err) != nil {
				return err
			}
		}
	}
	return nil
}
