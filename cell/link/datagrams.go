package link

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/netip"
	"time"

	"k8s.io/utils/lru"
)

const (
	// maxSenders bounds a socket's flows. Each DNS query comes from a port of its own, so the oldest gives way.
	maxSenders = 64
	idleFlow   = 30 * time.Second
)

// Open returns the flow for a caller, or an error if it may have none.
type Open func(ctx context.Context, from netip.Addr) (*Flow, error)

// RelayDatagrams gives each sender to the socket a flow, until the socket is closed.
func RelayDatagrams(ctx context.Context, socket *net.UDPConn, open Open) {
	senders := lru.NewWithEvictionFunc(maxSenders, func(_ lru.Key, s any) { s.(*sender).end() })
	defer senders.Clear()
	buffer := make([]byte, maxFrame)
	for {
		n, from, err := socket.ReadFromUDPAddrPort(buffer)
		if err != nil {
			return
		}
		known, _ := senders.Get(from)
		s, _ := known.(*sender)
		if s == nil || s.life.Err() != nil {
			s = &sender{socket: socket, from: from, queue: make(chan []byte, 32)}
			s.life, s.end = context.WithCancel(ctx)
			senders.Add(from, s)
			go s.relay(open)
		}
		select {
		case s.queue <- bytes.Clone(buffer[:n]):
		default:
		}
	}
}

// sender is one caller of a socket, as a connection.
type sender struct {
	socket *net.UDPConn
	from   netip.AddrPort
	queue  chan []byte
	life   context.Context
	end    context.CancelFunc
	idle   *time.Timer
}

func (s *sender) relay(open Open) {
	defer s.end()
	flow, err := open(s.life, s.from.Addr().Unmap())
	if err != nil {
		return
	}
	s.idle = time.AfterFunc(idleFlow, s.end)
	defer s.idle.Stop()
	flow.Relay(s)
}

func (s *sender) Read(into []byte) (int, error) {
	select {
	case datagram := <-s.queue:
		s.idle.Reset(idleFlow)
		return copy(into, datagram), nil
	case <-s.life.Done():
		return 0, io.ErrClosedPipe
	}
}

func (s *sender) Write(datagram []byte) (int, error) {
	s.idle.Reset(idleFlow)
	return s.socket.WriteToUDPAddrPort(datagram, s.from)
}

func (s *sender) Close() error {
	s.end()
	return nil
}
