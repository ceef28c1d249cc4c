package engine

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	crdscheme "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/scheme"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/limits/decodelimit"
)

// Cluster is one API server, with caches of what is watched there.
type Cluster struct {
	config *rest.Config
	http   *http.Client
	// tenant is nil for the super cluster, and admit is set only for that.
	tenant *Session
	admit  func(r resource, old, now client.Object) (cancel func(), err error)

	mu     sync.RWMutex
	stores map[schema.GroupVersionResource]*store
}

func newCluster(config *rest.Config, tenant *Session) (*Cluster, error) {
	config = rest.CopyConfig(config)
	// The fair queue bounds the load. A limiter behind it would be a second queue, and an unfair one.
	config.QPS, config.RateLimiter = -1, nil
	config.WarningHandler, config.WarningHandlerWithContext = rest.NoWarnings{}, nil
	if tenant != nil {
		config.Wrap(func(next http.RoundTripper) http.RoundTripper { return meteredTransport{tenant.meter, next} })
	}
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	// A tenant must not send us, with our place in the network, anywhere else.
	httpClient = &http.Client{
		Transport: httpClient.Transport, Timeout: httpClient.Timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return errors.New("the API server sent a redirect") },
	}
	return &Cluster{config: config, http: httpClient, tenant: tenant, stores: map[schema.GroupVersionResource]*store{}}, nil
}

// CoreClient returns a client of a tenant's core API, for a caller with no session. It trusts the answers no further
// than a session does.
func CoreClient(config *rest.Config, limits infrav1.Limits) (rest.Interface, error) {
	c, err := newCluster(config, &Session{meter: newMeter(limits, func(error) {}, func() {})})
	if err != nil {
		return nil, err
	}
	return c.restClient(corev1.SchemeGroupVersion, false)
}

// CA returns the certificates that vouch for the API server.
func (c *Cluster) CA() []byte { return c.config.CAData }

func (c *Cluster) store(resource schema.GroupVersionResource) *store {
	c.mu.RLock()
	defer c.mu.RUnlock()
	s := c.stores[resource]
	if s == nil {
		panic(fmt.Sprintf("no kind watches %s", resource))
	}
	return s
}

// watch starts a cache of the resource, unless there is one.
func (c *Cluster) watch(ctx context.Context, r resource, selector string, heard observer) (*store, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if s := c.stores[r.GroupVersionResource]; s != nil {
		return s, nil
	}
	api, err := c.restClient(r.GroupVersion(), r.custom)
	if err != nil {
		return nil, err
	}
	narrow := func(o *metav1.ListOptions) {
		o.LabelSelector = selector
		// "0" may be served from any replica's past, where a living object would look deleted.
		if o.ResourceVersion == "0" && !o.Watch {
			o.ResourceVersion = ""
		}
	}
	source := cache.NewFilteredListWatchFromClient(api, r.Resource, metav1.NamespaceAll, narrow)
	if r.custom {
		source = customSource(dynamic.New(api).Resource(r.GroupVersionResource), narrow)
	}
	var guarded cache.ListerWatcher = source
	if c.tenant != nil {
		guarded = c.tenant.guard(r, source, &heard)
	}
	s := newStore(r, api, c.tenant == nil, heard)
	if c.tenant == nil {
		guarded = s.lag.track(source)
	}
	s.admit = c.admit
	c.stores[r.GroupVersionResource] = s
	go s.run(ctx, guarded)
	return s, nil
}

func customSource(api dynamic.ResourceInterface, narrow func(*metav1.ListOptions)) *cache.ListWatch {
	return &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) {
			narrow(&o)
			return api.List(ctx, o)
		},
		WatchFuncWithContext: func(ctx context.Context, o metav1.ListOptions) (watch.Interface, error) {
			o.Watch = true
			narrow(&o)
			return api.Watch(ctx, o)
		},
	}
}

func (c *Cluster) restClient(gv schema.GroupVersion, custom bool) (rest.Interface, error) {
	config := rest.CopyConfig(c.config)
	if custom {
		config = dynamic.ConfigFor(config)
	} else {
		types, codecs := scheme.Scheme, scheme.Codecs
		if gv.Group == apiextensionsv1.GroupName {
			types, codecs = crdscheme.Scheme, crdscheme.Codecs
		}
		if config.NegotiatedSerializer = codecs.WithoutConversion(); c.tenant != nil {
			config.NegotiatedSerializer = decodelimit.Serializer(config.NegotiatedSerializer, types)
		}
		config.ContentType = runtime.ContentTypeProtobuf
		config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	}
	config.GroupVersion, config.APIPath = &gv, "/apis"
	if gv.Group == "" {
		config.APIPath = "/api"
	}
	return rest.RESTClientForConfigAndClient(config, c.http)
}

func (c *Cluster) storeOf(kind schema.GroupKind) *store {
	c.mu.RLock()
	defer c.mu.RUnlock()
	for _, s := range c.stores {
		if s.Group == kind.Group && s.kind == kind.Kind {
			return s
		}
	}
	return nil
}

// storeNamed returns the cache of the resource whose keys have that Kind, or nil.
func (c *Cluster) storeNamed(kind string) *store {
	c.mu.RLock()
	defer c.mu.RUnlock()
	for _, s := range c.stores {
		if s.kindName == kind {
			return s
		}
	}
	return nil
}
