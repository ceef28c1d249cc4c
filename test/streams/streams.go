// Package streams opens exec, attach and port-forward streams over one chosen protocol. kubectl falls back from one to
// the other, and so would hide that either is broken.
package streams

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"
)

// Protocol is a way to upgrade a connection.
type Protocol string

// The protocols.
const (
	SPDY      Protocol = "SPDY"
	WebSocket Protocol = "WebSocket"
)

// Protocols lists them all.
var Protocols = []Protocol{SPDY, WebSocket}

// Run runs an exec or attach request to its end.
func (p Protocol) Run(ctx context.Context, config *rest.Config, target *url.URL, streams remotecommand.StreamOptions) error {
	executor, err := p.executor(config, target)
	if err != nil {
		return err
	}
	return executor.StreamWithContext(ctx, streams)
}

// Exchange sends a request to a pod's port through a port-forward, and returns all that comes back.
func (p Protocol) Exchange(ctx context.Context, config *rest.Config, target *url.URL, port int, request string) (string, error) {
	dialer, err := p.dialer(config, target)
	if err != nil {
		return "", err
	}
	conn, _, err := dialer.Dial(portforward.PortForwardProtocolV1Name)
	if err != nil {
		return "", err
	}
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	context.AfterFunc(ctx, func() { _ = conn.Close() })

	open := func(kind string) (httpstream.Stream, error) {
		header := http.Header{}
		header.Set(corev1.StreamType, kind)
		header.Set(corev1.PortHeader, strconv.Itoa(port))
		header.Set(corev1.PortForwardRequestIDHeader, "0")
		return conn.CreateStream(header)
	}
	failures, err := open(corev1.StreamTypeError)
	if err != nil {
		return "", err
	}
	data, err := open(corev1.StreamTypeData)
	if err != nil {
		return "", err
	}
	if _, err := io.WriteString(data, request); err != nil {
		return "", err
	}
	answer, err := io.ReadAll(data)
	if err == nil && len(answer) == 0 {
		failure, _ := io.ReadAll(failures)
		err = errors.New("the port gave no answer: " + string(failure))
	}
	return string(answer), err
}

func (p Protocol) executor(config *rest.Config, target *url.URL) (remotecommand.Executor, error) {
	if p == WebSocket {
		return remotecommand.NewWebSocketExecutor(config, http.MethodGet, target.String())
	}
	return remotecommand.NewSPDYExecutor(config, http.MethodPost, target)
}

func (p Protocol) dialer(config *rest.Config, target *url.URL) (httpstream.Dialer, error) {
	if p == WebSocket {
		return portforward.NewSPDYOverWebsocketDialerForStreaming(target, config)
	}
	transport, upgrader, err := spdy.RoundTripperFor(config)
	if err != nil {
		return nil, err
	}
	return spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, target), nil
}
