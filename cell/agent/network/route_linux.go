package network

import (
	"context"
	"errors"
	"fmt"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// RemoveLocalRoutes removes each route that makes the pod's address local to the VM, until the context ends. Google's
// guest agent adds one for every alias address, and the pod then receives no packets.
func (p Pod) RemoveLocalRoutes(ctx context.Context) error {
	updates := make(chan netlink.RouteUpdate)
	if err := netlink.RouteSubscribeWithOptions(updates, ctx.Done(), netlink.RouteSubscribeOptions{ListExisting: true}); err != nil {
		return fmt.Errorf("watching routes: %w", err)
	}
	for update := range updates {
		route := update.Route
		// The kernel's own route disappears when RemoveHostAddresses removes the address.
		if update.Type == unix.RTM_NEWROUTE && route.Type == unix.RTN_LOCAL && route.Protocol != unix.RTPROT_KERNEL &&
			route.Dst != nil && route.Dst.IP.Equal(p.IP.AsSlice()) {
			_ = netlink.RouteDel(&route) // It fails if the route has gone meanwhile.
		}
	}
	return errors.Join(errors.New("the watch of routes ended"), ctx.Err())
}
