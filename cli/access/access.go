// Package access reaches a tenant's API server from this machine. It reads the tenant's kubeconfig, finds an endpoint that
// answers, forwards a port if none does, and issues client certificates. It prints nothing.
package access

import (
	"context"
	"errors"
	"net"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd/api"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/inspect/tenant"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

const (
	// ServicePort is the port of the Service through which users reach a tenant's API server.
	ServicePort = 6443
	// RequestTimeout is the timeout for one request to a tenant, whose API server may hang.
	RequestTimeout = 15 * time.Second
)

// DialFunc opens a network connection. Nil stands for the system's dialer.
type DialFunc func(ctx context.Context, network, address string) (net.Conn, error)

// Connector holds what is needed to reach the tenants of one super cluster.
type Connector struct {
	Super client.Client
	// SuperConfig returns the connection to the super cluster through which ports are forwarded.
	SuperConfig func() (*rest.Config, error)
	// Dial opens the connections to tenants.
	Dial DialFunc
	// OnForwardError is called when a connection to a forwarded port fails. Calls for one port do not overlap.
	OnForwardError func(error)
}

// APIServer is what the super cluster knows about a tenant's API server.
type APIServer struct {
	// Kubeconfig is the administrator's. Its current context names a cluster.
	Kubeconfig *api.Config
	// Tenant has its zero value if only the kubeconfig can be read.
	Tenant *tenant.Tenant
	// Service is the Service for users. It is nil if there is none, or if ServiceErr is set.
	Service *corev1.Service
	// ServiceErr is set if the user may not list Services.
	ServiceErr error

	connector Connector
	key       client.ObjectKey
}

// Lookup reads a tenant's kubeconfig and Service. It sends no request to the tenant.
func (c Connector) Lookup(ctx context.Context, key client.ObjectKey) (*APIServer, error) {
	t, err := tenant.Read(ctx, c.Super, key)
	if err != nil {
		// The Secret is enough, unless the name is a claim's.
		if claim, claimErr := tenant.ReadClaim(ctx, c.Super, key); claimErr != nil || claim.Bound() {
			return nil, err
		}
		t = &tenant.Tenant{}
	}
	if t.Exists() {
		key = t.Key()
	}
	kubeconfig, err := readKubeconfig(ctx, c.Super, key)
	if err != nil {
		return nil, err
	}
	if t.Claim.Bound() {
		kubeconfig = renamed(kubeconfig, t.Name())
	}
	service, err := findService(ctx, c.Super, key)
	if err != nil && !apierrors.IsForbidden(err) {
		return nil, err
	}
	return &APIServer{Kubeconfig: kubeconfig, Tenant: t, Service: service, ServiceErr: err, connector: c, key: key}, nil
}

// Connect returns the administrator's connection to a tenant. If no endpoint answers, it forwards a port until ctx ends.
func (c Connector) Connect(ctx context.Context, key client.ObjectKey) (*rest.Config, error) {
	s, err := c.Lookup(ctx, key)
	if err != nil {
		return nil, err
	}
	endpoint, failures := s.FindEndpoint(ctx)
	if endpoint == "" {
		if s.Service == nil {
			return nil, errors.New(strings.Join(failures, "; "))
		}
		if endpoint, err = s.Forward(ctx, 0); err != nil {
			return nil, err
		}
	}
	return RESTConfig(s.Kubeconfig, endpoint, c.Dial)
}

// findService returns the Service through which users reach a tenant's API server, or nil if there is none.
func findService(ctx context.Context, super client.Reader, key client.ObjectKey) (*corev1.Service, error) {
	var list corev1.ServiceList
	ofAPIServer := client.MatchingLabels{keys.Component: names.APIServer, clusterv1.ClusterNameLabel: key.Name}
	if err := super.List(ctx, &list, client.InNamespace(key.Namespace), ofAPIServer); err != nil {
		return nil, err
	}
	for _, service := range list.Items {
		if slices.ContainsFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return p.Port == ServicePort }) {
			return &service, nil
		}
	}
	return nil, nil
}
