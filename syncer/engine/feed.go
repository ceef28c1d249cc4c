package engine

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// feed is what a reflector fills a store through. An informer would add a queue of whole objects, and goroutines that
// a thousand tenants multiply.
type feed struct {
	*store
	once sync.Once
}

// run keeps the store up to date until ctx ends.
func (s *store) run(ctx context.Context, source cache.ListerWatcher) {
	defer close(s.stopped)
	cache.NewReflectorWithOptions(source, s.empty(), &feed{store: s}, cache.ReflectorOptions{Name: s.String()}).RunWithContext(ctx)
}

// Transformer packs the objects of a streamed list as they come.
func (f *feed) Transformer() cache.TransformFunc {
	return func(item any) (any, error) { return f.rowOf(item), nil }
}

func (f *feed) rowOf(item any) *row {
	obj, ok := item.(client.Object)
	if !ok {
		return item.(*row)
	}
	if obj.SetManagedFields(nil); f.trims() {
		obj.SetResourceVersion("")
		f.trim(obj)
	}
	return pack(obj)
}

func (f *feed) trims() bool { return f.super && f.trim != nil }

func (f *feed) Add(item any) error { return f.Update(item) }

func (f *feed) Update(item any) error {
	r := f.rowOf(item)
	if f.concerns != nil && !f.concerns(r.name.Namespace) {
		return nil
	}
	if f.keeps != nil && f.table.row(r.name) == nil && !f.keeps(f.table.unpack(r)) {
		return nil
	}
	if old, now := f.table.set(r.name, r); !f.trims() || !equality.Semantic.DeepEqual(old, now) {
		f.observe(old, now)
	}
	return nil
}

// Delete reports the object as the server last had it, which may be newer than any that the watch has shown.
func (f *feed) Delete(item any) error {
	last := item.(client.Object)
	last.SetManagedFields(nil)
	if cached, _ := f.table.set(cache.MetaObjectToName(last), nil); cached != nil {
		f.count(cached, last)
		f.observe(last, nil)
	}
	return nil
}

func (f *feed) Replace(items []any, _ string) error {
	listed := sets.New[cache.ObjectName]()
	for _, item := range items {
		if r, packed := item.(*row); packed {
			listed.Insert(r.name)
		} else {
			listed.Insert(cache.MetaObjectToName(item.(client.Object)))
		}
	}
	for _, r := range f.table.all() {
		if !listed.Has(r.name) {
			f.observe(f.table.set(r.name, nil))
		}
	}
	for _, item := range items {
		_ = f.Update(item)
	}
	f.lag.end()
	f.once.Do(func() { close(f.full) })
	return nil
}

func (*feed) Resync() error { return nil }
