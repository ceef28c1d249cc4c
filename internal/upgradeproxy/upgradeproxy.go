// Package upgradeproxy makes a reverse proxy deliver all of an exec, attach or port-forward stream, or report that it
// could not.
package upgradeproxy

import (
	"errors"
	"io"
	"net/http"
	"syscall"
)

// ReadToEnd makes the proxy deliver all that it has received from a server that has closed the connection. Otherwise
// the proxy stops at the first failed write, and clients write pings while they read. Call it from a ReverseProxy's
// ModifyResponse.
func ReadToEnd(response *http.Response) {
	if conn, ok := response.Body.(halfCloser); ok && response.StatusCode == http.StatusSwitchingProtocols {
		response.Body = server{conn}
	}
}

type halfCloser interface {
	io.ReadWriteCloser
	CloseWrite() error
}

type server struct{ halfCloser }

func (s server) Write(p []byte) (int, error) {
	if n, err := s.halfCloser.Write(p); !hungUp(err) {
		return n, err
	}
	return len(p), nil
}

func (s server) CloseWrite() error {
	if err := s.halfCloser.CloseWrite(); !hungUp(err) {
		return err
	}
	return nil
}

// hungUp is true only of errors after which reading ends by itself.
func hungUp(err error) bool {
	return errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET)
}
