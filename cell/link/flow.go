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

var errAborted = errors.New("the flow was broken off")

// Flow carries one TCP connection or one UDP sender through a link. It uses frames, so that a datagram stays whole. An
// empty frame closes one direction cleanly, and the end of the stream aborts both.
type Flow struct {
	stream net.Conn
	reader io.Reader
	// ended is closed with the link.
	ended <-chan struct{}
	close func()
}

// Close aborts the flow.
func (f *Flow) Close() { f.close() }

// Relay copies between the flow and a connection until both are done, and closes them.
func (f *Flow) Relay(conn io.ReadWriteCloser) {
	defer f.close()
	sent, received := make(chan error, 1), make(chan error, 2)
	go func() { sent <- f.send(conn) }()
	go func() {
		err := f.receive(conn)
		received <- err
		if err == nil {
			// No more frames come, but the other side may still abort.
			_, _ = f.reader.Read(make([]byte, 1))
			received <- errAborted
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
			err = errAborted
		}
	}
	if tcp, ok := conn.(*net.TCPConn); ok && receiving {
		// Send a reset, so that the peer does not mistake the partial data for all of it.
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
			// The process has probably run out of file descriptors.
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
