// Package loopback makes the API servers in a sandbox reachable at the host's 127.0.0.1.
package loopback

import (
	"context"
	"net"
	"slices"
	"strconv"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

const (
	apiServerComponent = "apiserver"
	apiServerPort      = 6443
)

// Listen opens a free port of the host's loopback.
func Listen() (*net.TCPListener, error) {
	return net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
}

// Services gives each API server's Service a port on the host, and names it in an annotation on the Service.
type Services struct {
	client client.Client
	relay  Relay
	// ports needs no lock, as the controller has one worker.
	ports map[client.ObjectKey]*port
}

type port struct {
	listener net.Listener
	target   atomic.Pointer[string]
}

// NewServices returns a controller that uses the relay.
func NewServices(relay Relay) *Services {
	return &Services{relay: relay, ports: map[client.ObjectKey]*port{}}
}

// SetUp adds the controller to the manager.
func (s *Services) SetUp(m manager.Manager) error {
	s.client = m.GetClient()
	return builder.ControllerManagedBy(m).Named("loopback").For(&corev1.Service{}).Complete(s)
}

// Reconcile opens, redirects or closes one Service's port. The port stays the same while the Service qualifies.
func (s *Services) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	service := &corev1.Service{}
	if err := s.client.Get(ctx, request.NamespacedName, service); client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	}
	p, open := s.ports[request.NamespacedName]
	target, wanted := target(service)
	switch {
	case !wanted && !open:
		return reconcile.Result{}, nil
	case !wanted:
		if err := s.annotate(ctx, service, ""); err != nil {
			return reconcile.Result{}, err
		}
		delete(s.ports, request.NamespacedName)
		return reconcile.Result{}, p.listener.Close()
	case open:
		p.target.Store(&target)
	default:
		listener, err := Listen()
		if err != nil {
			return reconcile.Result{}, err
		}
		p = &port{listener: listener}
		p.target.Store(&target)
		s.ports[request.NamespacedName] = p
		go s.relay.Forward(context.WithoutCancel(ctx), listener, func() string { return *p.target.Load() })
	}
	return reconcile.Result{}, s.annotate(ctx, service, "https://"+p.listener.Addr().String())
}

func target(service *corev1.Service) (string, bool) {
	wanted := service.Labels[keys.Component] == apiServerComponent &&
		net.ParseIP(service.Spec.ClusterIP) != nil &&
		slices.ContainsFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return p.Port == apiServerPort })
	return net.JoinHostPort(service.Spec.ClusterIP, strconv.Itoa(apiServerPort)), wanted
}

func (s *Services) annotate(ctx context.Context, service *corev1.Service, url string) error {
	if service.Annotations[keys.AlternateEndpoints] == url {
		return nil
	}
	patch := client.MergeFrom(service.DeepCopy())
	metav1.SetMetaDataAnnotation(&service.ObjectMeta, keys.AlternateEndpoints, url)
	if url == "" {
		delete(service.Annotations, keys.AlternateEndpoints)
	}
	return client.IgnoreNotFound(s.client.Patch(ctx, service, patch))
}
