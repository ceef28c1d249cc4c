package link

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/hashicorp/yamux"
)

// ServerName is the name in the cell node's certificate, at whatever address it is reached.
const ServerName = "nested-cell-node"

// protocol changes when an agent and a node of different releases would not understand each other.
const protocol = "nested-cell/1"

const (
	handshakeTimeout = 30 * time.Second
	maxHello         = 32 << 10
	maxAnswer        = 1 << 20
)

type answer struct {
	Welcome *Welcome `json:"welcome,omitempty"`
	Refusal string   `json:"refusal,omitempty"`
}

// Dial connects a cell to the cell node. The certificate may be self-signed, because a cell is identified by its key.
// Every error is worth a retry: the cell node may not know of the launch yet, or may be a standby.
func Dial(ctx context.Context, address string, roots *x509.CertPool, own tls.Certificate, hello Hello) (*Link, Welcome, error) {
	conn, err := (&net.Dialer{Timeout: 10 * time.Second}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, Welcome{}, err
	}
	return ClientHandshake(ctx, conn, roots, own, hello)
}

// ClientHandshake is Dial on an existing connection. The cell is the TLS client, whichever side dialled. It closes the
// connection if it fails.
func ClientHandshake(ctx context.Context, plain net.Conn, roots *x509.CertPool, own tls.Certificate, hello Hello) (*Link, Welcome, error) {
	conn := tls.Client(plain, &tls.Config{
		ServerName: ServerName, RootCAs: roots, Certificates: []tls.Certificate{own},
		MinVersion: tls.VersionTLS13, NextProtos: []string{protocol},
	})
	var reply answer
	err := runHandshake(ctx, conn, func(context.Context) (err error) {
		if err := write(conn, hello); err != nil {
			return err
		}
		if reply, err = read[answer](conn, maxAnswer); err == nil && reply.Welcome == nil {
			return fmt.Errorf("the node refused: %s", reply.Refusal)
		}
		return err
	})
	if err != nil {
		return nil, Welcome{}, err
	}
	link, err := open(conn, yamux.Client)
	return link, *reply.Welcome, err
}

// Authenticate decides whether the certificate's key belongs to the cell that the Hello names. Its error is sent to the
// caller.
type Authenticate func(ctx context.Context, hello Hello, certificate *x509.Certificate) (Welcome, error)

// ServerHandshake is the cell node's side of the handshake. It closes the connection if it fails.
func ServerHandshake(ctx context.Context, plain net.Conn, own tls.Certificate, admit Authenticate) (*Link, error) {
	conn := tls.Server(plain, &tls.Config{
		Certificates: []tls.Certificate{own}, ClientAuth: tls.RequireAnyClientCert,
		MinVersion: tls.VersionTLS13, NextProtos: []string{protocol}, SessionTicketsDisabled: true,
	})
	err := runHandshake(ctx, conn, func(ctx context.Context) error {
		hello, err := read[Hello](conn, maxHello)
		if err != nil {
			return err
		}
		welcome, err := admit(ctx, hello, conn.ConnectionState().PeerCertificates[0])
		if err != nil {
			return errors.Join(err, write(conn, answer{Refusal: err.Error()}))
		}
		return write(conn, answer{Welcome: &welcome})
	})
	if err != nil {
		return nil, err
	}
	return open(conn, yamux.Server)
}

// runHandshake runs a handshake, and closes the connection if that fails or takes too long.
func runHandshake(ctx context.Context, conn net.Conn, handshake func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	err := handshake(ctx)
	if !stop() {
		return ctx.Err()
	}
	if err != nil {
		_ = conn.Close()
	}
	return err
}

// write sends a message after its length, so that read consumes nothing that follows it.
func write[T Hello | answer](w io.Writer, message T) error {
	content, err := json.Marshal(message)
	if err != nil {
		return err
	}
	_, err = w.Write(append(binary.BigEndian.AppendUint64(nil, uint64(len(content))), content...))
	return err
}

func read[T Hello | answer](r io.Reader, limit uint64) (message T, err error) {
	var size uint64
	if err := binary.Read(r, binary.BigEndian, &size); err != nil {
		return message, err
	}
	if size > limit {
		return message, fmt.Errorf("a message of %d bytes is over the limit of %d", size, limit)
	}
	content := make([]byte, size)
	if _, err := io.ReadFull(r, content); err != nil {
		return message, err
	}
	err = json.Unmarshal(content, &message)
	return message, err
}
