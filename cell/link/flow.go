package link

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"net"
	"slices"
	"time"
)

const maxFrame = math.MaxUint16

var errBrokenOff = errors.New("the flow was broken off")

// Flow is one connection's or one UDP flow's way through a link. It carries frames, so that a datagram stays whole. An
// empty frame ends one direction in good order, and the end of the stream breaks off both.
type Flow struct {
	stream net.Conn
	reader io.Reader
	// ended is closed with the link.
	ended <-chan struct{}
	close func()
}

// Close breaks it off.
func (f *Flow) Close() { f.close() }

// Relay copies between the flow and a connection until both are done, and closes them.
func (f *Flow) Relay(conn io.ReadWriteCloser) {
	defer f.close()
	sent, received := make(chan error, 1), make(chan error, 2)
	go func() { sent <- f.send(conn) }()
	go func() {
		err := f.receive(conn)
		if received <- err; err == nil {
			// No more frames come, but the other side may still break off.
			_, _ = f.reader.Read(make([]byte, 1))
			received <- errBrokenOff
		}
	}()
	var err error
	sending, receiving := true, true
	for err == nil && (sending || receiving) {
		select {
		case err = <-sent:
			sending = false
		case err = <-received:
			receiving = receiving && err != nil
		case <-f.ended:
			err = errBrokenOff
		}
	}
	if tcp, ok := conn.(*net.TCPConn); ok && receiving {
		// The peer must not take what it has for all there was.
		_ = tcp.SetLinger(0)
	}
	_ = conn.Close()
}

func (f *Flow) send(conn io.Reader) error {
	frame := make([]byte, 2+maxFrame)
	for {
		n, err := conn.Read(frame[2:])
		if n == 0 && err == nil {
			continue
		} else if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		binary.BigEndian.PutUint16(frame, uint16(n))
		if _, err := f.stream.Write(frame[:2+n]); err != nil || n == 0 {
			return err
		}
	}
}

func (f *Flow) receive(conn io.Writer) error {
	var frame []byte
	for {
		var size uint16
		if err := binary.Read(f.reader, binary.BigEndian, &size); err != nil {
			return err
		}
		if tcp, ok := conn.(*net.TCPConn); ok && size == 0 {
			return tcp.CloseWrite()
		}
		frame = slices.Grow(frame[:0], int(size))[:size]
		if _, err := io.ReadFull(f.reader, frame); err != nil {
			return err
		}
		if _, err := conn.Write(frame); err != nil {
			return err
		}
	}
}

// RelayConnections gives each connection to the listener a flow, until the listener is closed.
func RelayConnections(ctx context.Context, listener *net.TCPListener, open func(*net.TCPConn) Open) {
	for {
		conn, err := listener.AcceptTCP()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			// The process is out of files for now.
			time.Sleep(100 * time.Millisecond)
			continue
		}
		go func() {
			flow, err := open(conn)(ctx, conn.RemoteAddr().(*net.TCPAddr).AddrPort().Addr().Unmap())
			if err != nil {
				_ = conn.SetLinger(0)
				_ = conn.Close()
				return
			}
			flow.Relay(conn)
		}()
	}
}
