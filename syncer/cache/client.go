// Package cache keeps the objects of an API server in memory, and writes to that server.
//
// A [Client] starts a [Cache] for each resource, and a [Store] is the typed way to read and write through one. Unlike an
// informer, a Cache holds built-in types as protobuf, needs no goroutine beyond those of its watch, and shows the
// caller's own writes at once.
package cache

import (
	"context"
	"errors"
	"net/http"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	crdscheme "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/scheme"
	"k8s.io/apimachinery/pkg/runtime"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
	"k8s.io/utils/clock"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/limits/decodelimit"
)

var unstructuredCodecs = dynamic.ConfigFor(&rest.Config{}).NegotiatedSerializer

// Client is the connection to one API server: a tenant's, or a super cluster's.
type Client struct {
	config *rest.Config
	http   *http.Client
	clock  clock.WithDelayedExecution
	// super is false for a tenant's API server, whose answers are not trusted.
	super bool
}

// NewSuperClient returns a client of a super cluster. It dials nothing yet.
func NewSuperClient(config *rest.Config, clock clock.WithDelayedExecution) (*Client, error) {
	return newClient(&Client{config: rest.CopyConfig(config), clock: clock, super: true})
}

// NewTenantClient returns a client of a tenant, whose requests all go through wrap. It dials nothing yet.
func NewTenantClient(config *rest.Config, clock clock.WithDelayedExecution, wrap transport.WrapperFunc) (*Client, error) {
	config = rest.CopyConfig(config)
	config.Wrap(wrap)
	return newClient(&Client{config: config, clock: clock})
}

func newClient(c *Client) (*Client, error) {
	// The fair queue bounds the load. A limiter behind it would be a second queue, and an unfair one.
	c.config.QPS, c.config.RateLimiter = -1, nil
	c.config.WarningHandler, c.config.WarningHandlerWithContext = rest.NoWarnings{}, nil
	if _, _, err := rest.DefaultServerUrlFor(c.config); err != nil {
		return nil, err
	}
	base, err := rest.HTTPClientFor(c.config)
	if err != nil {
		return nil, err
	}
	// A redirect would let a tenant send the syncer to any address that the syncer can reach.
	c.http = &http.Client{
		Transport: base.Transport, Timeout: base.Timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return errors.New("the API server sent a redirect") },
	}
	return c, nil
}

// CA returns the certificates that vouch for the API server.
func (c *Client) CA() []byte { return c.config.CAData }

// CloseIdleConnections is for a client whose caches have stopped.
func (c *Client) CloseIdleConnections() { utilnet.CloseIdleConnectionsFor(c.http.Transport) }

// Core returns an uncached client of the core API group.
func (c *Client) Core() rest.Interface {
	return c.restClient(Type{GroupVersionResource: corev1.SchemeGroupVersion.WithResource("")})
}

// CheckList returns why the server does not let the client list a resource, or nil. It needs no cache.
func (c *Client) CheckList(ctx context.Context, t Type) error {
	return c.restClient(t).Get().Resource(t.Resource).Param("limit", "1").MaxRetries(0).Do(ctx).Error()
}

// Start returns a new cache of a resource, which follows the server until ctx ends.
func (c *Client) Start(ctx context.Context, t Type, o Options) *Cache {
	started := newCache(c, t, o)
	if o.Guard != nil {
		go (&follower{feed: &feed{Cache: started}, itemType: reflect.TypeOf(t.New())}).run(ctx)
	} else {
		go started.runReflector(ctx)
	}
	return started
}

func (c *Client) restClient(t Type) rest.Interface {
	config, gv := rest.CopyConfig(c.config), t.GroupVersion()
	config.NegotiatedSerializer = c.serializer(t)
	config.ContentType, config.AcceptContentTypes = runtime.ContentTypeJSON, runtime.ContentTypeJSON
	if !t.Custom {
		config.ContentType = runtime.ContentTypeProtobuf
		config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	}
	config.GroupVersion, config.APIPath = &gv, "/apis"
	if gv.Group == "" {
		config.APIPath = "/api"
	}
	api, err := rest.RESTClientForConfigAndClient(config, c.http)
	utilruntime.Must(err) // Only the server's URL could be wrong, and newClient has checked it.
	return api
}

func (c *Client) serializer(t Type) runtime.NegotiatedSerializer {
	if t.Custom {
		return unstructuredCodecs
	}
	known, codecs := scheme.Scheme, scheme.Codecs
	if t.Group == apiextensionsv1.GroupName {
		known, codecs = crdscheme.Scheme, crdscheme.Codecs
	}
	if c.super {
		return codecs.WithoutConversion()
	}
	return decodelimit.Serializer(codecs.WithoutConversion(), known)
}
