package network

import (
	"context"
	"errors"
	"fmt"

	"github.com/vishvananda/netlink"
)

// RemoveHostAddresses keeps the pod's address off the VM's own interfaces until the context ends, and calls removed
// after each removal. Many images add every address of the VM there, again at each DHCP renewal, and the pod then
// receives no packets.
func (p Pod) RemoveHostAddresses(ctx context.Context, removed func()) error {
	// The VM's own address must stay if the pod's was added before it.
	if err := enable("conf/all/promote_secondaries"); err != nil {
		return err
	}
	updates := make(chan netlink.AddrUpdate)
	if err := netlink.AddrSubscribeWithOptions(updates, ctx.Done(), netlink.AddrSubscribeOptions{ListExisting: true}); err != nil {
		return fmt.Errorf("watching addresses: %w", err)
	}
	for update := range updates {
		if !update.NewAddr || !update.LinkAddress.IP.Equal(p.IP.AsSlice()) {
			continue
		}
		device := &netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: update.LinkIndex}}
		// It fails if the address has gone meanwhile.
		if netlink.AddrDel(device, &netlink.Addr{IPNet: &update.LinkAddress}) == nil {
			removed()
		}
	}
	return errors.Join(errors.New("the watch of addresses ended"), ctx.Err())
}
