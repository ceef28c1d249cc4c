package link

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net"
	"net/netip"
	"sync/atomic"
	"time"

	"k8s.io/utils/lru"
)

const (
	// maxSenders bounds a socket's flows. Each DNS query comes from a port of its own, so the oldest gives way.
	maxSenders = 64
	idleFlow   = 30 * time.Second
	// maxQueued bounds, in bytes, what waits for one sender's flow.
	maxQueued = 128 << 10
)

// Open returns the flow for a caller, or an error if it may have none.
type Open func(ctx context.Context, from netip.Addr) (*Flow, error)

// RelayDatagrams gives each sender to the socket a flow, until the socket is closed.
func RelayDatagrams(ctx context.Context, socket *net.UDPConn, open Open) {
	// A caller that will be refused must not push out one that has a flow.
	admitted := lru.NewWithEvictionFunc(maxSenders, func(_ lru.Key, s any) { s.(*sender).end() })
	waiting := lru.NewWithEvictionFunc(maxSenders, func(_ lru.Key, s any) {
		if s := s.(*sender); !s.admitted.Load() {
			s.end()
		}
	})
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	living := func(among *lru.Cache, from netip.AddrPort) *sender {
		if s, ok := among.Get(from); ok && s.(*sender).life.Err() == nil {
			return s.(*sender)
		}
		return nil
	}
	buffer := make([]byte, maxFrame)
	for {
		n, from, err := socket.ReadFromUDPAddrPort(buffer)
		if err != nil {
			return
		}
		s := cmp.Or(living(waiting, from), living(admitted, from))
		if s == nil {
			s = &sender{socket: socket, from: from, queue: make(chan []byte, 32)}
			s.life, s.end = context.WithCancel(ctx)
			waiting.Add(from, s)
			go s.relay(open, func() {
				s.admitted.Store(true)
				admitted.Add(from, s)
				waiting.Remove(from)
			})
		}
		if s.queued.Load() < maxQueued && len(s.queue) < cap(s.queue) {
			s.queued.Add(int64(n))
			s.queue <- bytes.Clone(buffer[:n])
		}
	}
}

// idling is a UDP socket that fails when it has been unused for long. No datagram says that a flow is over.
type idling struct{ net.Conn }

func (c idling) Read(into []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(2 * idleFlow))
	return c.Conn.Read(into)
}

func (c idling) Write(datagram []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(2 * idleFlow))
	return c.Conn.Write(datagram)
}

// sender is one caller of a socket, as a connection.
type sender struct {
	socket *net.UDPConn
	from   netip.AddrPort
	queue  chan []byte
	life   context.Context
	end    context.CancelFunc
	idle   *time.Timer

	admitted atomic.Bool
	queued   atomic.Int64
}

func (s *sender) relay(open Open, admit func()) {
	defer s.end()
	flow, err := open(s.life, s.from.Addr().Unmap())
	if err != nil {
		return
	}
	admit()
	s.idle = time.AfterFunc(idleFlow, s.end)
	defer s.idle.Stop()
	flow.Relay(s)
}

func (s *sender) Read(into []byte) (int, error) {
	select {
	case datagram := <-s.queue:
		s.idle.Reset(idleFlow)
		s.queued.Add(-int64(len(datagram)))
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
