package cache

import (
	"context"
	"fmt"

	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
)

// Store reads one resource from its cache, and writes to the cache's server. The objects that it returns are shared:
// copy one before changing it. Every write is conditional on the object that was read.
type Store[T client.Object] struct{ c *Cache }

// StoreOf returns the store of a cache whose objects are of type T.
func StoreOf[T client.Object](c *Cache) Store[T] { return Store[T]{c} }

// Get returns an object, as the last write left it if the watch is behind.
func (s Store[T]) Get(namespace, name string) (T, bool) {
	obj, ok := s.c.Get(namespace, name)
	typed, _ := obj.(T)
	return typed, ok
}

// List returns the cached objects of a namespace, or of all namespaces if it is empty.
func (s Store[T]) List(namespace string) []T { return s.unpack(s.c.table.inNamespace(namespace)) }

// ListNames returns the names of the objects that List would return, without the cost of decoding them.
func (s Store[T]) ListNames(namespace string) []toolscache.ObjectName {
	return namesOf(s.c.table.inNamespace(namespace))
}

// OfTenant returns the cached objects whose tenant label has that id.
func (s Store[T]) OfTenant(id string) []T { return s.ByIndex(TenantIndex, id) }

// ByIndex returns the cached objects for which an index gave the value.
func (s Store[T]) ByIndex(index, value string) []T { return s.unpack(s.c.table.matching(index, value)) }

// Count returns how many objects ByIndex would return, without the cost of decoding them.
func (s Store[T]) Count(index, value string) int { return s.c.table.count(index, value) }

// Names returns the names of the objects that ByIndex would return, without the cost of decoding them.
func (s Store[T]) Names(index, value string) []toolscache.ObjectName {
	return namesOf(s.c.table.matching(index, value))
}

func namesOf(rows []*row) []toolscache.ObjectName {
	all := make([]toolscache.ObjectName, len(rows))
	for i, r := range rows {
		all[i] = r.name
	}
	return all
}

func (s Store[T]) unpack(rows []*row) []T {
	objects := make([]T, len(rows))
	for i, r := range rows {
		objects[i] = s.c.table.unpack(r).(T)
	}
	return objects
}

// Fetch asks the server, for decisions that a late or filtered cache must not make.
func (s Store[T]) Fetch(ctx context.Context, namespace, name string) (T, bool, error) {
	obj := s.c.typ.New().(T)
	// A pod may refer to an object by a name that is not valid in a URL.
	if faults := rest.IsValidPathSegmentName(name); len(faults) > 0 {
		return obj, false, policy.Refuse("%q cannot be the name of a %s: it %s", name, s.c.typ.Kind, faults[0])
	}
	err := s.c.request(s.c.api.Get(), namespace).Name(name).Do(ctx).Into(obj)
	return obj, err == nil, s.c.client.markTenantError(client.IgnoreNotFound(err))
}

// Create makes an object.
func (s Store[T]) Create(ctx context.Context, obj T) (T, error) {
	return s.write(ctx, nil, obj, s.c.request(s.c.api.Post(), obj.GetNamespace()).Body(obj))
}

// Update replaces an object or its subresource. It would drop fields that are newer than this program: prefer Patch,
// unless the syncer owns the whole content.
func (s Store[T]) Update(ctx context.Context, obj T, subresource ...string) (T, error) {
	old, _ := s.c.Get(obj.GetNamespace(), obj.GetName())
	return s.write(ctx, old, obj, s.c.request(s.c.api.Put(), obj.GetNamespace()).Name(obj.GetName()).SubResource(subresource...).Body(obj))
}

// Patch sends the difference between an object that was read and a changed copy of it.
func (s Store[T]) Patch(ctx context.Context, read, changed T, subresource ...string) (T, error) {
	return s.patch(ctx, client.MergeFromWithOptions(read, client.MergeFromWithOptimisticLock{}), read, changed, subresource)
}

// PatchItems is Patch for a change to some items of a list, such as a pod's containers. It leaves the others alone.
func (s Store[T]) PatchItems(ctx context.Context, read, changed T, subresource ...string) (T, error) {
	return s.patch(ctx, client.StrategicMergeFrom(read, client.MergeFromWithOptimisticLock{}), read, changed, subresource)
}

// MirrorStatus replaces an object's status with one derived from source, a version or hash. It does not write again
// until the object or the source changes, so a server that drops an unknown field is not written to for ever.
func (s Store[T]) MirrorStatus(ctx context.Context, changed T, source string) (T, error) {
	if mark, _ := s.c.mark(changed); mark == changed.GetResourceVersion()+"/"+source {
		return changed, nil
	}
	reply, err := s.Update(ctx, changed, "status")
	if err == nil {
		s.c.setMark(reply, reply.GetResourceVersion()+"/"+source)
	}
	return reply, err
}

func (s Store[T]) patch(ctx context.Context, patch client.Patch, read, changed T, subresource []string) (T, error) {
	data, err := patch.Data(changed)
	if err != nil {
		return read, err
	}
	request := s.c.request(s.c.api.Patch(patch.Type()), read.GetNamespace()).Name(read.GetName())
	return s.write(ctx, read, changed, request.SubResource(subresource...).Body(data))
}

// Post sends body to an object's subresource, such as a binding. The reply is stored in reply, unless that is nil.
func (s Store[T]) Post(ctx context.Context, namespace, name, subresource string, body, reply runtime.Object) error {
	result := s.c.request(s.c.api.Post(), namespace).Name(name).SubResource(subresource).Body(body).Do(ctx)
	if reply == nil {
		return s.c.client.markTenantError(result.Error())
	}
	return s.c.client.markTenantError(result.Into(reply))
}

// Evict asks once for a pod to be evicted. By default, a client would wait and ask again while a budget forbids that.
func (s Store[T]) Evict(ctx context.Context, pod T) error {
	eviction := &policyv1.Eviction{
		ObjectMeta:    metav1.ObjectMeta{Namespace: pod.GetNamespace(), Name: pod.GetName()},
		DeleteOptions: metav1.NewPreconditionDeleteOptions(string(pod.GetUID())),
	}
	return client.IgnoreNotFound(s.c.request(s.c.api.Post(), pod.GetNamespace()).Name(pod.GetName()).SubResource("eviction").Body(eviction).MaxRetries(0).Do(ctx).Error())
}

// PostOnce is Post for a request that changes the object and does not return it. It does not post again while the
// cache still has the version that was read.
func (s Store[T]) PostOnce(ctx context.Context, read T, subresource string, body runtime.Object) error {
	sent := read.GetResourceVersion() + "/" + subresource
	if mark, _ := s.c.mark(read); mark == sent {
		return nil
	}
	err := s.Post(ctx, read.GetNamespace(), read.GetName(), subresource, body, nil)
	if err == nil {
		s.c.setMark(read, sent)
	}
	return err
}

// Delete deletes the object with that UID, and never a later one of the same name. It is no error if the object is gone.
func (s Store[T]) Delete(ctx context.Context, obj T, options ...client.DeleteOption) error {
	o := (&client.DeleteOptions{}).ApplyOptions(options).AsDeleteOptions()
	if o.Preconditions == nil {
		o.Preconditions = &metav1.Preconditions{}
	}
	o.Preconditions.UID = new(obj.GetUID())
	err := s.c.request(s.c.api.Delete(), obj.GetNamespace()).Name(obj.GetName()).Body(o).Do(ctx).Error()
	if apierrors.IsNotFound(err) {
		return nil
	}
	return s.c.client.markTenantError(err)
}

// write sends the request that turns old, which may be nil, into now.
func (s Store[T]) write(ctx context.Context, old, now client.Object, request *rest.Request) (reply T, err error) {
	reply, cancel := s.c.typ.New().(T), func() {}
	if s.c.options.Admit != nil {
		if cancel, err = s.c.options.Admit(old, now); err != nil {
			return reply, err
		}
	}
	if err := request.Do(ctx).Into(reply); err != nil {
		cancel()
		return reply, s.c.client.markTenantError(err)
	}
	if reply.GetName() != now.GetName() || reply.GetNamespace() != now.GetNamespace() {
		return reply, fmt.Errorf("the answer to a write of %s is about another object", s.c)
	}
	if old != nil && reply.GetResourceVersion() == old.GetResourceVersion() {
		cancel() // Nothing changed, so no watch will report it.
	}
	s.c.remember(reply)
	return reply, nil
}
