package engine

import (
	"context"
	"fmt"

	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
)

// Store reads one resource of one cluster from its cache, and writes to its server. Objects that it returns are
// shared: copy one before changing it. Every write is conditional on the object that was read.
type Store[T client.Object] struct{ s *store }

// Get returns an object, as our own last write left it if the watch is behind.
func (s Store[T]) Get(namespace, name string) (T, bool) {
	obj, ok := s.s.get(cache.NewObjectName(namespace, name))
	typed, _ := obj.(T)
	return typed, ok
}

// List returns the cached objects of a namespace, or all if it is empty.
func (s Store[T]) List(namespace string) []T {
	if namespace == "" {
		return s.unpack(s.s.table.all())
	}
	return s.ByIndex(NamespaceIndex, namespace)
}

// Of returns the cached objects that carry the tenant's label.
func (s Store[T]) Of(t *Session) []T { return s.ByIndex(TenantIndex, t.ID) }

// ByIndex returns the cached objects for which an index gave the value.
func (s Store[T]) ByIndex(index, value string) []T { return s.unpack(s.s.table.matching(index, value)) }

// Count returns how many objects ByIndex would, without the cost of decoding them.
func (s Store[T]) Count(index, value string) int { return s.s.table.count(index, value) }

// Names returns those of the objects that ByIndex would, without the cost of decoding them.
func (s Store[T]) Names(index, value string) (names []cache.ObjectName) {
	for _, r := range s.s.table.matching(index, value) {
		names = append(names, r.name)
	}
	return names
}

func (s Store[T]) unpack(rows []*row) []T {
	objects := make([]T, len(rows))
	for i, r := range rows {
		objects[i] = s.s.table.unpack(r).(T)
	}
	return objects
}

// Fetch asks the server, for decisions that a late or filtered cache must not make.
func (s Store[T]) Fetch(ctx context.Context, namespace, name string) (T, bool, error) {
	obj := s.s.empty().(T)
	// A pod may name what can never exist, and cannot even be asked for.
	if faults := rest.IsValidPathSegmentName(name); len(faults) > 0 {
		return obj, false, policy.Refuse("%q cannot be the name of a %s: it %s", name, s.s.kind, faults[0])
	}
	err := s.at(s.s.api.Get(), namespace).Name(name).Do(ctx).Into(obj)
	return obj, err == nil, s.s.attribute(client.IgnoreNotFound(err))
}

// Create makes an object.
func (s Store[T]) Create(ctx context.Context, obj T) (T, error) {
	return s.write(ctx, nil, obj, s.at(s.s.api.Post(), obj.GetNamespace()).Body(obj))
}

// Update replaces an object or its subresource. It would drop fields that are newer than this program: prefer Patch,
// unless the whole content is ours.
func (s Store[T]) Update(ctx context.Context, obj T, subresource ...string) (T, error) {
	old, _ := s.s.get(cache.MetaObjectToName(obj))
	return s.write(ctx, old, obj, s.at(s.s.api.Put(), obj.GetNamespace()).Name(obj.GetName()).SubResource(subresource...).Body(obj))
}

// Patch sends the difference between an object that was read and a changed copy of it.
func (s Store[T]) Patch(ctx context.Context, read, changed T, subresource ...string) (T, error) {
	return s.patch(ctx, client.MergeFromWithOptions(read, client.MergeFromWithOptimisticLock{}), read, changed, subresource)
}

// PatchItems is Patch for a change to some items of a list, such as a pod's containers. It leaves the others alone.
func (s Store[T]) PatchItems(ctx context.Context, read, changed T, subresource ...string) (T, error) {
	return s.patch(ctx, client.StrategicMergeFrom(read, client.MergeFromWithOptimisticLock{}), read, changed, subresource)
}

// MirrorStatus replaces an object's status with one derived from source, a version or hash. It does not repeat itself
// while both stand still, so a server that drops a field it does not know is not written to for ever.
func (s Store[T]) MirrorStatus(ctx context.Context, changed T, source string) (T, error) {
	if mark, _ := s.s.mark(changed); mark == changed.GetResourceVersion()+"/"+source {
		return changed, nil
	}
	reply, err := s.Update(ctx, changed, "status")
	if err == nil {
		s.s.setMark(reply, reply.GetResourceVersion()+"/"+source)
	}
	return reply, err
}

func (s Store[T]) patch(ctx context.Context, patch client.Patch, read, changed T, subresource []string) (T, error) {
	data, err := patch.Data(changed)
	if err != nil {
		return read, err
	}
	request := s.at(s.s.api.Patch(patch.Type()), read.GetNamespace()).Name(read.GetName())
	return s.write(ctx, read, changed, request.SubResource(subresource...).Body(data))
}

// Post sends body to an object's subresource, such as a binding. The reply is stored in reply, unless that is nil.
func (s Store[T]) Post(ctx context.Context, namespace, name, subresource string, body, reply runtime.Object) error {
	result := s.at(s.s.api.Post(), namespace).Name(name).SubResource(subresource).Body(body).Do(ctx)
	if reply == nil {
		return s.s.attribute(result.Error())
	}
	return s.s.attribute(result.Into(reply))
}

// Evict asks once for a pod to be evicted. The server would have a client wait and ask again while a budget forbids that.
func (s Store[T]) Evict(ctx context.Context, pod T) error {
	eviction := &policyv1.Eviction{
		ObjectMeta:    metav1.ObjectMeta{Namespace: pod.GetNamespace(), Name: pod.GetName()},
		DeleteOptions: metav1.NewPreconditionDeleteOptions(string(pod.GetUID())),
	}
	return client.IgnoreNotFound(s.at(s.s.api.Post(), pod.GetNamespace()).Name(pod.GetName()).SubResource("eviction").Body(eviction).MaxRetries(0).Do(ctx).Error())
}

// PostOnce is Post for a request that changes the object and does not return it. It does not repeat itself while the
// cache still has the version that was read.
func (s Store[T]) PostOnce(ctx context.Context, read T, subresource string, body runtime.Object) error {
	sent := read.GetResourceVersion() + "/" + subresource
	if mark, _ := s.s.mark(read); mark == sent {
		return nil
	}
	err := s.Post(ctx, read.GetNamespace(), read.GetName(), subresource, body, nil)
	if err == nil {
		s.s.setMark(read, sent)
	}
	return err
}

// Delete deletes that very object, and never a successor of the same name. It is no error if the object is gone.
func (s Store[T]) Delete(ctx context.Context, obj T, options ...client.DeleteOption) error {
	o := (&client.DeleteOptions{}).ApplyOptions(options).AsDeleteOptions()
	if o.Preconditions == nil {
		o.Preconditions = &metav1.Preconditions{}
	}
	o.Preconditions.UID = new(obj.GetUID())
	err := s.at(s.s.api.Delete(), obj.GetNamespace()).Name(obj.GetName()).Body(o).Do(ctx).Error()
	if apierrors.IsNotFound(err) {
		return nil
	}
	return s.s.attribute(err)
}

func (s Store[T]) at(request *rest.Request, namespace string) *rest.Request {
	return request.NamespaceIfScoped(namespace, namespace != "").Resource(s.s.Resource)
}

// write sends the request that turns old, which may be nil, into now.
func (s Store[T]) write(ctx context.Context, old, now client.Object, request *rest.Request) (reply T, err error) {
	reply, cancel := s.s.empty().(T), func() {}
	if s.s.admit != nil {
		if cancel, err = s.s.admit(s.s.resource, old, now); err != nil {
			return reply, err
		}
	}
	if err := request.Do(ctx).Into(reply); err != nil {
		cancel()
		return reply, s.s.attribute(err)
	}
	if reply.GetName() != now.GetName() || reply.GetNamespace() != now.GetNamespace() {
		return reply, fmt.Errorf("the answer to a write of %s is about another object", s.s)
	}
	if old != nil && reply.GetResourceVersion() == old.GetResourceVersion() {
		cancel() // Nothing changed, so no watch will report it.
	}
	s.s.remember(reply)
	return reply, nil
}
