package loopback

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"strings"
	"time"
)

const (
	dialTimeout = 10 * time.Second
	acceptPause = 100 * time.Millisecond
	maxAddress  = 64
)

// Relay carries a connection to an address inside the sandbox, and returns when the exchange is over.
type Relay func(ctx context.Context, conn net.Conn, address string) error

// Forward relays every connection of the listener to the address of the moment, until the listener is closed.
func (r Relay) Forward(ctx context.Context, listener net.Listener, address func() string) {
	serve(listener, func(conn net.Conn) error { return r(ctx, conn, address()) })
}

// Through returns a relay by way of a Unix socket that Answer serves. A path crosses network namespaces; a port cannot.
func Through(socket string) Relay {
	return func(ctx context.Context, conn net.Conn, address string) error {
		upstream, err := (&net.Dialer{}).DialContext(ctx, "unix", socket)
		if err != nil {
			return err
		}
		defer func() { _ = upstream.Close() }()
		if _, err := io.WriteString(upstream, address+"\n"); err != nil {
			return err
		}
		join(conn, upstream)
		return nil
	}
}

// Answer is the far end of Through: it connects each caller to the address on its first line.
func Answer(listener net.Listener) {
	serve(listener, func(conn net.Conn) error {
		address, err := readAddress(conn)
		if err != nil {
			return err
		}
		upstream, err := net.DialTimeout("tcp", address, dialTimeout)
		if err != nil {
			return nil // The caller sees the connection close, and servers that are starting refuse many.
		}
		defer func() { _ = upstream.Close() }()
		join(conn, upstream)
		return nil
	})
}

// readAddress reads byte by byte, to leave what follows the line in the connection.
func readAddress(conn net.Conn) (string, error) {
	var address strings.Builder
	for b := make([]byte, 1); address.Len() < maxAddress; address.Write(b) {
		if _, err := io.ReadFull(conn, b); err != nil {
			return "", err
		}
		if b[0] == '\n' {
			return address.String(), nil
		}
	}
	return "", fmt.Errorf("%q is not an address", address.String())
}

func serve(listener net.Listener, handle func(net.Conn) error) {
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			log.Printf("accepting on %s: %v", listener.Addr(), err)
			time.Sleep(acceptPause)
			continue
		}
		go func() {
			defer func() { _ = conn.Close() }()
			if err := handle(conn); err != nil {
				log.Printf("relaying from %s: %v", listener.Addr(), err)
			}
		}()
	}
}

// join copies both ways. One side's end of input is passed on, and the other side may still answer.
func join(a, b net.Conn) {
	done := make(chan struct{})
	go func() {
		pass(a, b)
		close(done)
	}()
	pass(b, a)
	<-done
}

func pass(to, from net.Conn) {
	_, err := io.Copy(to, from)
	if half, ok := to.(interface{ CloseWrite() error }); ok && err == nil {
		_ = half.CloseWrite()
		return
	}
	_ = to.Close()
}
