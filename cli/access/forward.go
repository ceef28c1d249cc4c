package access

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
)

// wakeTimeout is less than the time that client-go allows a TLS handshake. It tries again after a connection that closes.
const wakeTimeout = 8 * time.Second

var errNoPod = errors.New("it has no ready pod")

// Forward listens on a loopback port until ctx ends, forwards its connections to the API server's Service, and returns the
// local URL. Port 0 picks a free port. The Service must not be nil.
func (s *APIServer) Forward(ctx context.Context, port uint16) (string, error) {
	config, err := s.connector.SuperConfig()
	if err != nil {
		return "", err
	}
	f := forwarder{super: s.connector.Super, config: config, service: client.ObjectKeyFromObject(s.Service), wake: s.wake}
	// Open one tunnel now, so that a missing permission is a clear error rather than a connection that closes.
	if tunnel, err := f.openTunnel(ctx); err == nil {
		_ = tunnel.Close()
	} else if !errors.Is(err, errNoPod) || !s.asleep(ctx) {
		return "", fmt.Errorf("forwarding a port to the Service %s: %w", s.Service.Name, err)
	}
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		return "", err
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	go f.serve(ctx, listener, s.connector.OnForwardError)
	return "https://" + listener.Addr().String(), nil
}

// forwarder forwards connections to a Service's pods through the super cluster's API server. Unlike kubectl port-forward, it
// picks a pod for each connection, so it keeps working through rollouts and sleep.
type forwarder struct {
	super   client.Reader
	config  *rest.Config
	service client.ObjectKey
	wake    func(context.Context) error
}

// serve returns when the listener is closed.
func (f forwarder) serve(ctx context.Context, listener net.Listener, onError func(error)) {
	var reporting sync.Mutex
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			if err := f.forward(ctx, conn); err != nil && ctx.Err() == nil {
				reporting.Lock()
				defer reporting.Unlock()
				onError(err)
			}
		}()
	}
}

func (f forwarder) forward(ctx context.Context, conn net.Conn) error {
	defer func() { _ = conn.Close() }()
	tunnel, err := f.awaitTunnel(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = tunnel.Close() }()
	// The protocol requires the error stream first. Its content is not needed, as a failure also closes the data stream.
	errorStream, err := createStream(tunnel, corev1.StreamTypeError)
	if err != nil {
		return err
	}
	go func() { _, _ = io.Copy(io.Discard, errorStream) }()
	dataStream, err := createStream(tunnel, corev1.StreamTypeData)
	if err != nil {
		return err
	}
	ended := make(chan struct{}, 2)
	go func() { _, _ = io.Copy(dataStream, conn); ended <- struct{}{} }()
	go func() { _, _ = io.Copy(conn, dataStream); ended <- struct{}{} }()
	select {
	case <-ended:
	case <-ctx.Done():
	}
	return nil
}

func createStream(tunnel httpstream.Connection, streamType string) (httpstream.Stream, error) {
	headers := http.Header{}
	headers.Set(corev1.StreamType, streamType)
	headers.Set(corev1.PortHeader, strconv.Itoa(ServicePort))
	headers.Set(corev1.PortForwardRequestIDHeader, "0")
	return tunnel.CreateStream(headers)
}

// awaitTunnel is openTunnel, but wakes a tenant that has no pod and waits a while for one.
func (f forwarder) awaitTunnel(ctx context.Context) (httpstream.Connection, error) {
	tunnel, err := f.openTunnel(ctx)
	if !errors.Is(err, errNoPod) {
		return tunnel, err
	}
	if err := f.wake(ctx); err != nil {
		return nil, err
	}
	_ = wait.PollUntilContextTimeout(ctx, 250*time.Millisecond, wakeTimeout, false, func(context.Context) (bool, error) {
		tunnel, err = f.openTunnel(ctx)
		return !errors.Is(err, errNoPod), nil
	})
	return tunnel, err
}

// openTunnel opens a port-forward connection to a ready pod of the Service.
func (f forwarder) openTunnel(ctx context.Context) (httpstream.Connection, error) {
	service, pods := &corev1.Service{}, &corev1.PodList{}
	if err := f.super.Get(ctx, f.service, service); err != nil {
		return nil, err
	}
	if err := f.super.List(ctx, pods, client.InNamespace(service.Namespace), client.MatchingLabels(service.Spec.Selector)); err != nil {
		return nil, err
	}
	i := slices.IndexFunc(pods.Items, func(pod corev1.Pod) bool { return pod.DeletionTimestamp == nil && podspec.Ready(&pod) })
	if i < 0 || len(service.Spec.Selector) == 0 {
		return nil, errNoPod
	}
	core, err := corev1client.NewForConfig(f.config)
	if err != nil {
		return nil, err
	}
	podURL := core.RESTClient().Post().Namespace(service.Namespace).Resource("pods").Name(pods.Items[i].Name).SubResource("portforward").URL()
	transport, upgrader, err := spdy.RoundTripperFor(f.config)
	if err != nil {
		return nil, err
	}
	websocketDialer, err := portforward.NewSPDYOverWebsocketDialerForStreaming(podURL, f.config)
	if err != nil {
		return nil, err
	}
	spdyDialer := spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, podURL)
	dialer := portforward.NewFallbackDialerForStreaming(websocketDialer, spdyDialer, func(err error) bool {
		return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
	})
	tunnel, _, err := dialer.Dial(portforward.PortForwardProtocolV1Name)
	return tunnel, err
}
