package cli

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

	corev1 "k8s.io/api/core/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
)

// forwarder carries connections to a Service's pods through the super cluster's API server. Unlike kubectl port-forward it
// picks a pod for each, and so outlasts rollouts and sleep.
type forwarder struct {
	super   client.Reader
	config  *rest.Config
	service client.ObjectKey
}

// forward listens on a port of the loopback until ctx ends, and returns the URL. With 0 the port is a free one.
func (a *app) forward(ctx context.Context, super client.Reader, service *corev1.Service, port uint16) (string, error) {
	config, err := a.flags.ToRESTConfig()
	if err != nil {
		return "", err
	}
	f := forwarder{super: super, config: config, service: client.ObjectKeyFromObject(service)}
	// A lack of rights should be told now, and not as a connection that closes.
	tunnel, err := f.open(ctx)
	if err != nil {
		return "", fmt.Errorf("forwarding a port to the Service %s: %w", service.Name, err)
	}
	_ = tunnel.Close()
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		return "", err
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	go func() {
		var reporting sync.Mutex
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				if err := f.carry(ctx, conn); err != nil && ctx.Err() == nil {
					reporting.Lock()
					defer reporting.Unlock()
					a.notef("Warning: forwarding a connection: %v", err)
				}
			}()
		}
	}()
	return "https://" + listener.Addr().String(), nil
}

func (f forwarder) open(ctx context.Context) (httpstream.Connection, error) {
	service, pods := &corev1.Service{}, &corev1.PodList{}
	if err := f.super.Get(ctx, f.service, service); err != nil {
		return nil, err
	}
	if err := f.super.List(ctx, pods, client.InNamespace(service.Namespace), client.MatchingLabels(service.Spec.Selector)); err != nil {
		return nil, err
	}
	i := slices.IndexFunc(pods.Items, func(pod corev1.Pod) bool { return pod.DeletionTimestamp == nil && podspec.Ready(&pod) })
	if i < 0 || len(service.Spec.Selector) == 0 {
		return nil, errors.New("it has no ready pod")
	}
	core, err := corev1client.NewForConfig(f.config)
	if err != nil {
		return nil, err
	}
	target := core.RESTClient().Post().Namespace(service.Namespace).Resource("pods").Name(pods.Items[i].Name).SubResource("portforward").URL()
	transport, upgrader, err := spdy.RoundTripperFor(f.config)
	if err != nil {
		return nil, err
	}
	websocket, err := portforward.NewSPDYOverWebsocketDialerForStreaming(target, f.config)
	if err != nil {
		return nil, err
	}
	dialer := portforward.NewFallbackDialerForStreaming(websocket, spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, target), func(err error) bool {
		return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
	})
	tunnel, _, err := dialer.Dial(portforward.PortForwardProtocolV1Name)
	return tunnel, err
}

func (f forwarder) carry(ctx context.Context, conn net.Conn) error {
	defer func() { _ = conn.Close() }()
	tunnel, err := f.open(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = tunnel.Close() }()
	var data httpstream.Stream
	// The protocol wants a stream for errors first. A failure closes the other too.
	for _, kind := range []string{corev1.StreamTypeError, corev1.StreamTypeData} {
		headers := http.Header{}
		headers.Set(corev1.StreamType, kind)
		headers.Set(corev1.PortHeader, strconv.Itoa(usersPort))
		headers.Set(corev1.PortForwardRequestIDHeader, "0")
		if data, err = tunnel.CreateStream(headers); err != nil {
			return err
		}
		if errs := data; kind == corev1.StreamTypeError {
			go func() { _, _ = io.Copy(io.Discard, errs) }()
		}
	}
	ended := make(chan struct{}, 2)
	go func() { _, _ = io.Copy(data, conn); ended <- struct{}{} }()
	go func() { _, _ = io.Copy(conn, data); ended <- struct{}{} }()
	select {
	case <-ended:
	case <-ctx.Done():
	}
	return nil
}
