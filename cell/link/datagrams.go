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
	// maxSenders limits a socket's flows. Each DNS query has its own source port, so the oldest flow is evicted.
	maxSenders      = 64
	flowIdleTimeout = 30 * time.Second
	// maxQueued bounds, in bytes, what waits for one sender's flow.
	maxQueued = 128 << 10
)

// Open returns the flow for a caller, or an error if it may have none.
type Open func(ctx context.Context, from netip.Addr) (*Flow, error)

// RelayDatagrams gives each sender to the socket a flow, until the socket is closed.
func RelayDatagrams(ctx context.Context, socket *net.UDPConn, open Open) {
	// Senders wait in a separate cache, so that one who will be refused cannot evict one who has a flow.
	admitted := lru.NewWithEvictionFunc(maxSenders, func(_ lru.Key, s any) { s.(*sender).cancel() })
	waiting := lru.NewWithEvictionFunc(maxSenders, func(_ lru.Key, s any) {
		if s := s.(*sender); !s.admitted.Load() {
			s.cancel()
		}
	})
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	active := func(among *lru.Cache, from netip.AddrPort) *sender {
		if s, ok := among.Get(from); ok && s.(*sender).ctx.Err() == nil {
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
		s := cmp.Or(active(waiting, from), active(admitted, from))
		if s == nil {
			s = &sender{socket: socket, from: from, queue: make(chan []byte, 32)}
			s.ctx, s.cancel = context.WithCancel(ctx)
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

// idleTimeoutConn is a UDP socket that fails after a long idle time, because UDP has no way to end a flow.
type idleTimeoutConn struct{ net.Conn }

func (c idleTimeoutConn) Read(into []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(2 * flowIdleTimeout))
	return c.Conn.Read(into)
}

func (c idleTimeoutConn) Write(datagram []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(2 * flowIdleTimeout))
	return c.Conn.Write(datagram)
}

// sender presents one source address of a UDP socket as a connection.
type sender struct {
	socket *net.UDPConn
	from   netip.AddrPort
	queue  chan []byte
	ctx    context.Context
	cancel context.CancelFunc
	idle   *time.Timer

	admitted atomic.Bool
	queued   atomic.Int64
}

func (s *sender) relay(open Open, admit func()) {
	defer s.cancel()
	flow, err := open(s.ctx, s.from.Addr().Unmap())
	if err != nil {
		return
	}
	admit()
	s.idle = time.AfterFunc(flowIdleTimeout, s.cancel)
	defer s.idle.Stop()
	flow.Relay(s)
}

func (s *sender) Read(into []byte) (int, error) {
	select {
	case datagram := <-s.queue:
		s.idle.Reset(flowIdleTimeout)
		s.queued.Add(-int64(len(datagram)))
		return copy(into, datagram), nil
	case <-s.ctx.Done():
		return 0, io.ErrClosedPipe
	}
}

func (s *sender) Write(datagram []byte) (int, error) {
	s.idle.Reset(flowIdleTimeout)
	return s.socket.WriteToUDPAddrPort(datagram, s.from)
}

func (s *sender) Close() error {
	s.cancel()
	return nil
}
