package cache

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// listWatch returns the calls that read the cache's resource.
func (c *Cache) listWatch() *toolscache.ListWatch {
	narrow := func(o *metav1.ListOptions) {
		o.LabelSelector = c.options.LabelSelector
		// A list at "0" may come from a replica that is behind, where an object that exists would look deleted.
		if o.ResourceVersion == "0" && !o.Watch {
			o.ResourceVersion = ""
		}
	}
	if !c.typ.Custom {
		return toolscache.NewFilteredListWatchFromClient(c.api, c.typ.Resource, metav1.NamespaceAll, narrow)
	}
	api := dynamic.New(c.api).Resource(c.typ.GroupVersionResource)
	return &toolscache.ListWatch{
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

// runReflector keeps a cache that has no Guard up to date until ctx ends. A reflector streams its lists, which spares the
// server's memory and this program's when a resource has very many objects.
func (c *Cache) runReflector(ctx context.Context) {
	defer close(c.stopped)
	source := c.lag.track(c.listWatch(), c.HasSynced)
	toolscache.NewReflectorWithOptions(source, c.typ.New(), &feed{Cache: c}, toolscache.ReflectorOptions{Name: c.String()}).RunWithContext(ctx)
}

// feed is the store into which a reflector or a follower writes. An informer would add a queue of whole objects.
type feed struct {
	*Cache
	firstList sync.Once
}

// Transformer packs the objects of a streamed list as they arrive.
func (f *feed) Transformer() toolscache.TransformFunc {
	return func(item any) (any, error) { return f.rowOf(item), nil }
}

func (f *feed) rowOf(item any) *row {
	obj, ok := item.(client.Object)
	if !ok {
		return item.(*row)
	}
	obj.SetManagedFields(nil)
	if f.options.Trim != nil {
		obj.SetResourceVersion("")
		f.options.Trim(obj)
	}
	return pack(obj)
}

func (f *feed) Add(item any) error { return f.Update(item) }

func (f *feed) Update(item any) error {
	r := f.rowOf(item)
	if f.options.KeepNamespace != nil && !f.options.KeepNamespace(r.name.Namespace) {
		return nil
	}
	if f.options.Keep != nil && f.table.row(r.name) == nil && !f.options.Keep(f.table.unpack(r)) {
		return nil
	}
	old, now := f.table.set(r.name, r)
	if f.options.Trim == nil || !equality.Semantic.DeepEqual(old, now) {
		f.observe(old, now)
	}
	return nil
}

// Delete reports the object as the server last had it, which may be newer than any version that the watch has shown.
func (f *feed) Delete(item any) error {
	last := item.(client.Object)
	last.SetManagedFields(nil)
	name := toolscache.MetaObjectToName(last)
	if f.table.row(name) == nil {
		return nil
	}
	f.options.BeforeDelete(last)
	cached, _ := f.table.set(name, nil)
	f.options.Count(cached, last)
	f.observe(last, nil)
	return nil
}

func (f *feed) Replace(items []any, _ string) error {
	listed := sets.New[toolscache.ObjectName]()
	for _, item := range items {
		if r, packed := item.(*row); packed {
			listed.Insert(r.name)
		} else {
			listed.Insert(toolscache.MetaObjectToName(item.(client.Object)))
		}
	}
	for _, r := range f.table.all() {
		if !listed.Has(r.name) {
			f.options.BeforeDelete(f.table.unpack(r))
			f.observe(f.table.set(r.name, nil))
		}
	}
	for _, item := range items {
		_ = f.Update(item)
	}
	f.lag.end()
	f.firstList.Do(func() { close(f.synced) })
	return nil
}

func (*feed) Resync() error { return nil }
