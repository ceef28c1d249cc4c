package network

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/link"
)

const tunnelChain = "NESTED-TUNNEL"

// TunnelProxy replaces kube-proxy in a cell that has no route to the cluster. It redirects what the pod sends to a
// Service into a flow through the tunnel. It needs no tun device, and leaves all other traffic alone.
type TunnelProxy struct {
	// Host and Pod are the VM's addresses. Traffic from any other is refused.
	Host, Pod netip.Addr
	Open      func(context.Context, link.Destination) (*link.Flow, error)

	mu  sync.Mutex
	tcp *net.TCPListener
	// udp has a socket for each destination, because a redirected datagram does not show its original one.
	udp map[link.Destination]*net.UDPConn
}

// Route replaces the destinations that are redirected. Flows last until the context ends.
func (t *TunnelProxy) Route(ctx context.Context, destinations []link.Destination) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := t.listen(ctx); err != nil {
		return err
	}
	rules, wanted := "*nat\n:"+tunnelChain+" - [0:0]\n", map[link.Destination]bool{}
	var fresh []netlink.CustomConntrackFilter
	for _, to := range destinations {
		network, at := "tcp", t.tcp.Addr()
		wanted[to] = true
		if to.Network == "udp" {
			if t.udp[to] == nil {
				if err := t.listenFor(ctx, to); err != nil {
					return err
				}
				fresh = append(fresh, datagramsTo(to.Address))
			}
			network, at = "udp", t.udp[to].LocalAddr()
		}
		rules += fmt.Sprintf("-A %s -d %s -p %s --dport %d -j DNAT --to-destination %s\n", tunnelChain, to.Address.Addr(), network, to.Address.Port(), at)
	}
	if err := run(ctx, rules+"COMMIT\n", "iptables-restore", "--wait", "--noflush"); err != nil {
		return err
	}
	for to, socket := range t.udp {
		if !wanted[to] {
			_ = socket.Close()
			delete(t.udp, to)
		}
	}
	if len(fresh) > 0 {
		// Without this, conntrack would keep a busy sender on its old path. Usually there is nothing to delete.
		_, _ = netlink.ConntrackDeleteFilters(netlink.ConntrackTable, unix.AF_INET, fresh...)
	}
	return cmp.Or(jump(ctx, "nat", "--append", "PREROUTING", tunnelChain), jump(ctx, "nat", "--append", "OUTPUT", tunnelChain))
}

type datagramsTo netip.AddrPort

func (d datagramsTo) MatchConntrackFlow(flow *netlink.ConntrackFlow) bool {
	to := netip.AddrPort(d)
	return flow.Forward.Protocol == unix.IPPROTO_UDP && flow.Forward.DstPort == to.Port() && flow.Forward.DstIP.Equal(to.Addr().AsSlice())
}

func (t *TunnelProxy) listen(ctx context.Context) (err error) {
	if t.tcp != nil {
		return nil
	}
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: t.Host.AsSlice()})
	if err != nil {
		return err
	}
	t.tcp, t.udp = listener, map[link.Destination]*net.UDPConn{}
	go link.RelayConnections(ctx, listener, func(conn *net.TCPConn) link.Open {
		return func(ctx context.Context, from netip.Addr) (*link.Flow, error) {
			to, err := originalDestination(conn)
			if err != nil {
				return nil, err
			}
			return t.open(ctx, from, link.Destination{Network: "tcp", Address: to})
		}
	})
	return nil
}

func (t *TunnelProxy) listenFor(ctx context.Context, to link.Destination) error {
	socket, err := net.ListenUDP("udp4", &net.UDPAddr{IP: t.Host.AsSlice()})
	if err != nil {
		return err
	}
	t.udp[to] = socket
	go link.RelayDatagrams(ctx, socket, func(ctx context.Context, from netip.Addr) (*link.Flow, error) { return t.open(ctx, from, to) })
	return nil
}

func (t *TunnelProxy) open(ctx context.Context, from netip.Addr, to link.Destination) (*link.Flow, error) {
	if !slices.Contains([]netip.Addr{t.Host, t.Pod}, from) {
		return nil, link.ErrNotAllowed
	}
	return t.Open(ctx, to)
}

// originalDestination returns the address that was dialled, before it was rewritten.
func originalDestination(conn *net.TCPConn) (to netip.AddrPort, err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return to, err
	}
	failed := raw.Control(func(fd uintptr) {
		// The answer is a sockaddr_in, for which this type has the room.
		var answer *unix.IPv6Mreq
		if answer, err = unix.GetsockoptIPv6Mreq(int(fd), unix.SOL_IP, unix.SO_ORIGINAL_DST); err == nil {
			to = netip.AddrPortFrom(netip.AddrFrom4([4]byte(answer.Multiaddr[4:8])), binary.BigEndian.Uint16(answer.Multiaddr[2:4]))
		}
	})
	return to, errors.Join(failed, err)
}
