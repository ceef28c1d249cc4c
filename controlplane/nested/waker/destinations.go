package waker

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"syscall"
)

// Destination is where a tenant's API server may connect, and so where the waker may look for that tenant's issuer.
type Destination struct {
	Ranges []netip.Prefix `json:"ranges"`
	// Ports is empty for all.
	Ports []int32 `json:"ports,omitempty"`
}

func (d Destination) has(to netip.AddrPort) bool {
	return (len(d.Ports) == 0 || slices.Contains(d.Ports, int32(to.Port()))) &&
		slices.ContainsFunc(d.Ranges, func(r netip.Prefix) bool { return r.Contains(to.Addr().Unmap()) })
}

// confinedDialer checks each address after its name is resolved, so neither DNS nor a redirect leads elsewhere.
func confinedDialer(allowed []Destination) *net.Dialer {
	return &net.Dialer{Control: func(_, address string, _ syscall.RawConn) error {
		to, err := netip.ParseAddrPort(address)
		if err != nil || !slices.ContainsFunc(allowed, func(d Destination) bool { return d.has(to) }) {
			return fmt.Errorf("the tenant's profile does not let it connect to %s", address)
		}
		return nil
	}}
}
