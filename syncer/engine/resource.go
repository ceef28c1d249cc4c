package engine

import (
	"context"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

// Scope says which of the super cluster's objects are cached, and which tenants hear of them.
type Scope int

const (
	// Copies are the objects that we made, found by their shard label. Their tenant hears of them.
	Copies Scope = iota
	// Shared are all the objects, such as nodes. Every tenant hears of them.
	Shared
	// InNamespaces are objects that others make in a tenant's super namespaces, such as events. One that was there before
	// its namespace came to this shard is not seen until it changes.
	InNamespaces
	// Contested are all the objects of a kind whose copies may clash with anyone's. A copy's tenant hears of it.
	Contested
)

// Resource declares a type that both sides serve. Declare each once: its caches are shared by the kinds that watch it.
// For a custom resource, T is *unstructured.Unstructured.
type Resource[T client.Object] struct {
	schema.GroupVersionResource
	// Kind is the type's name in the API.
	Kind  string
	Scope Scope
	// OnlyManaged limits the tenant's cache to the objects that we made there.
	OnlyManaged bool
	// Indexes serve [Store.ByIndex], on both sides.
	Indexes map[string]func(T) []string
	// Trim removes what no kind reads from a Shared object of the super cluster, which then has no resource version
	// either. No tenant hears of a change that leaves the rest as it was.
	Trim func(T)
	// Serves, if set, says which Shared objects of a target are cached, given a test for our namespaces there.
	KeepInTarget func(obj T, ours func(namespace string) bool) bool
}

// Every cache has these indexes: by namespace, and by the tenant's id in an object's label.
const (
	NamespaceIndex = "namespace"
	TenantIndex    = "tenant"
)

// The resources that the engine itself uses.
var (
	Namespaces = Resource[*corev1.Namespace]{
		GroupVersionResource: corev1.SchemeGroupVersion.WithResource("namespaces"), Kind: "Namespace",
	}
	Events = Resource[*corev1.Event]{
		GroupVersionResource: corev1.SchemeGroupVersion.WithResource("events"), Kind: "Event",
		Scope: InNamespaces, OnlyManaged: true,
	}
)

// In returns the resource's objects in a cluster. One of the tenant's kinds must watch it on that side.
func (r Resource[T]) In(c *Cluster) Store[T] {
	return Store[T]{c.store(r.GroupVersionResource)}
}

// Key returns the key of the tenant's object with that name.
func (r Resource[T]) Key(namespace, name string) Key {
	return Key{Controller: r.ControllerName(), Namespace: namespace, Name: name}
}

// ControllerName returns the name of the [Kind] that syncs the resource. A custom resource goes by its CRD's name, as any group
// may have a kind called Service.
func (r Resource[T]) ControllerName() string {
	if r.custom() {
		return r.GroupResource().String()
	}
	return r.Kind
}

func (r Resource[T]) custom() bool {
	return reflect.TypeFor[T]() == reflect.TypeFor[*unstructured.Unstructured]()
}

func (r Resource[T]) empty() client.Object {
	obj := reflect.New(reflect.TypeFor[T]().Elem()).Interface().(T)
	if r.custom() {
		obj.GetObjectKind().SetGroupVersionKind(r.GroupVersion().WithKind(r.Kind))
	}
	return obj
}

// Check returns why the cluster does not let us list the resource, or nil. It needs no cache.
func (r Resource[T]) Check(ctx context.Context, c *Cluster) error {
	api, err := c.restClient(r.GroupVersion(), r.custom())
	if err != nil {
		return err
	}
	return api.Get().Resource(r.Resource).Param("limit", "1").MaxRetries(0).Do(ctx).Error()
}

// resource is a Resource without its type parameter.
type resource struct {
	schema.GroupVersionResource
	kind        string
	kindName    string
	scope       Scope
	onlyManaged bool
	custom      bool
	indexes     map[string]func(client.Object) []string
	trim        func(client.Object)
	serves      func(client.Object, func(string) bool) bool
	empty       func() client.Object
	goType      reflect.Type
}

func (r Resource[T]) untyped() resource {
	u := resource{
		GroupVersionResource: r.GroupVersionResource, kind: r.Kind, kindName: r.ControllerName(), scope: r.Scope, onlyManaged: r.OnlyManaged,
		custom: r.custom(), empty: r.empty, goType: reflect.TypeFor[T](),
		indexes: map[string]func(client.Object) []string{
			NamespaceIndex: func(obj client.Object) []string { return unlessEmpty(obj.GetNamespace()) },
			TenantIndex:    func(obj client.Object) []string { return unlessEmpty(obj.GetLabels()[keys.Tenant]) },
		},
	}
	for name, index := range r.Indexes {
		u.indexes[name] = func(obj client.Object) []string { return index(obj.(T)) }
	}
	if r.KeepInTarget != nil {
		u.serves = func(obj client.Object, ours func(string) bool) bool { return r.KeepInTarget(obj.(T), ours) }
	}
	if r.Trim != nil {
		u.trim = func(obj client.Object) { r.Trim(obj.(T)) }
	}
	return u
}

func unlessEmpty(value string) []string {
	if value == "" {
		return nil
	}
	return []string{value}
}
