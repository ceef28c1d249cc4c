// Package simulated serves as much of the Kubernetes API as a syncer asks of an idle tenant, cheaply enough for a
// thousand of them. It validates nothing.
package simulated

import (
	"context"
	"errors"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var codecs = func() serializer.CodecFactory {
	kinds := runtime.NewScheme()
	utilruntime.Must(errors.Join(scheme.AddToScheme(kinds), apiregistrationv1.AddToScheme(kinds)))
	return serializer.NewCodecFactory(kinds)
}()

// Template is a real tenant. Each simulated one starts with its objects.
type Template struct {
	api   rest.Interface
	mu    sync.Mutex
	lists map[string]*list
}

type list struct {
	// empty is a list with no items, and kind that of the items.
	empty runtime.Object
	kind  schema.GroupVersionKind
	items []client.Object
}

// NewTemplate reads each resource from the server when it is first asked for.
func NewTemplate(config *rest.Config) (*Template, error) {
	api, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	return &Template{api: api.RESTClient(), lists: map[string]*list{}}, nil
}

func (t *Template) list(path string) (*list, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if l := t.lists[path]; l != nil {
		return l, nil
	}
	raw, err := t.api.Get().AbsPath(path).DoRaw(context.Background())
	if err != nil {
		return nil, err
	}
	whole, kind, err := codecs.UniversalDeserializer().Decode(raw, nil, nil)
	if err != nil {
		return nil, err
	}
	l := &list{empty: whole.DeepCopyObject(), kind: kind.GroupVersion().WithKind(kind.Kind[:len(kind.Kind)-len("List")])}
	if err := meta.SetList(l.empty, nil); err != nil {
		return nil, err
	}
	t.lists[path] = l
	return l, meta.EachListItem(whole, func(item runtime.Object) error {
		item.GetObjectKind().SetGroupVersionKind(l.kind)
		l.items = append(l.items, item.(client.Object))
		return nil
	})
}
