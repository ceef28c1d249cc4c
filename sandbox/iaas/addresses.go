package iaas

import "net/netip"

// Addresses are a range's, but for its first four and its last. They are handed out in rotation, so that one just freed
// is the last to be used again.
type Addresses struct {
	prefix      netip.Prefix
	first, next netip.Addr
	used        map[netip.Addr]bool
}

// NewAddresses returns a range with none in use.
func NewAddresses(prefix netip.Prefix) *Addresses {
	first := prefix.Masked().Addr().Next().Next().Next().Next()
	return &Addresses{prefix: prefix, first: first, next: first, used: map[netip.Addr]bool{}}
}

// Free counts those that are not in use.
func (a *Addresses) Free() int { return 1<<(32-a.prefix.Bits()) - 5 - len(a.used) }

// Take returns so many, or none.
func (a *Addresses) Take(count int) []netip.Addr {
	if count > a.Free() {
		return nil
	}
	var taken []netip.Addr
	for len(taken) < count {
		if !a.used[a.next] {
			a.used[a.next] = true
			taken = append(taken, a.next)
		}
		if a.next = a.next.Next(); !a.prefix.Contains(a.next.Next()) {
			a.next = a.first
		}
	}
	return taken
}

// Release gives some back.
func (a *Addresses) Release(addresses ...netip.Addr) {
	for _, address := range addresses {
		delete(a.used, address)
	}
}
