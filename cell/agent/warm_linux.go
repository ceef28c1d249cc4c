package agent

import (
	"context"
	"fmt"
	"time"

	"k8s.io/klog/v2"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/agent/network"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/agent/uplink"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/link"
)

// warmUp pulls the pool's images, and reports to the cell node once a pod could start at once.
func (c *cell) warmUp(ctx context.Context) {
	for _, image := range append([]string{c.welcome.PauseImage}, c.welcome.Warm.Images...) {
		c.retryUntilDone(ctx, "CellPullFailed", func() error {
			if err := pull(ctx, image); err != nil {
				return fmt.Errorf("pulling %s: %w", image, err)
			}
			return nil
		})
	}
	select {
	case <-c.api.Admitting():
	case <-ctx.Done():
	}
	await(ctx, time.Second, func() bool {
		err := uplink.Send(ctx, c.node, link.Report{Warm: true})
		if err != nil {
			klog.ErrorS(err, "Telling the node that the cell is warm")
		}
		return err == nil
	})
}

// awaitPod waits until a warm cell has been given a pod, and then blocks the endpoints that the pod must not reach.
func (c *cell) awaitPod(ctx context.Context, pod network.Pod) bool {
	if c.welcome.Warm == nil {
		return true
	}
	return await(ctx, startPoll, func() bool { return c.podWelcome.Load() != nil }) && c.retryUntilDone(ctx, "CellSetUpFailed", func() error {
		pod.Blocked = c.podWelcome.Load().Blocked
		return pod.Route(ctx)
	})
}
