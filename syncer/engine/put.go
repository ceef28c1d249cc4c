package engine

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
)

// Put makes the object exist as wanted, and writes only on change. Fill copies want's content onto an existing object,
// and may be nil; Put merges the metadata. It takes over want.
//
// A server's defaults and webhooks leave an object unlike what was sent, so a difference alone is no reason to write.
// Put writes when the hash of want is not the one last sent, or when someone else has written since.
func (s Store[T]) Put(ctx context.Context, want T, fill func(existing, want T)) (T, error) {
	return s.put(ctx, want, fill, nil)
}

func (s Store[T]) put(ctx context.Context, want T, fill func(existing, want T), covers func(existing, want T) bool) (T, error) {
	RecordKeys(want)
	labels := want.GetLabels()
	want.SetLabels(WithFirstShard(labels))
	hash, annotations := Hash(want), want.GetAnnotations()
	want.SetLabels(labels)
	annotations[keys.Hash] = hash
	want.SetAnnotations(annotations)

	actual, ok := s.Get(want.GetNamespace(), want.GetName())
	if !ok {
		return s.settle(s.CreateOwn(ctx, want))
	}
	if actual.GetDeletionTimestamp() != nil {
		return actual, fmt.Errorf("%w for the old %s %q to go", ErrWait, s.s.kind, actual.GetName())
	}
	if s.s.super && actual.GetLabels()[keys.Tenant] != want.GetLabels()[keys.Tenant] {
		return actual, s.taken(want.GetName())
	}
	if actual.GetAnnotations()[keys.Hash] == hash && s.untouched(actual) {
		return s.settle(actual, nil)
	}
	changed := actual.DeepCopyObject().(T)
	MergeMetadata(changed, want)
	if covered := covers != nil && actual.GetAnnotations()[keys.Hash] == hash && covers(actual, want); fill != nil && !covered {
		fill(changed, want)
	}
	if equality.Semantic.DeepEqual(changed, actual) {
		return s.settle(actual, nil)
	}
	return s.settle(s.Patch(ctx, actual, changed))
}

// CreateOwn is Create, with a refusal if the name is taken by an object that is not ours.
func (s Store[T]) CreateOwn(ctx context.Context, want T) (T, error) {
	created, err := s.Create(ctx, want)
	if !apierrors.IsAlreadyExists(err) {
		return created, err
	}
	obj, exists, failure := s.Fetch(ctx, want.GetNamespace(), want.GetName())
	switch shard := want.GetLabels()[keys.Shard]; {
	case !exists:
	case obj.GetLabels()[keys.Tenant] != want.GetLabels()[keys.Tenant]:
		failure = s.taken(want.GetName())
	case s.s.super && obj.GetLabels()[keys.Shard] != shard:
		// A webhook replica that had yet to hear of the tenant's move has made it, where our cache cannot see it.
		failure = s.s.setShard(ctx, obj, shard)
	}
	return created, cmp.Or(failure, err)
}

// CheckNotForeign returns a refusal if the server has an object of that name that is not the tenant's. The caches do
// not hold such objects.
func (s Store[T]) CheckNotForeign(ctx context.Context, namespace, name, tenantID string) error {
	obj, ok, err := s.Fetch(ctx, namespace, name)
	if ok && obj.GetLabels()[keys.Tenant] != tenantID {
		return s.taken(name)
	}
	return err
}

func (s Store[T]) taken(name string) error {
	return policy.Refuse("the super cluster has a %s %q of its own in this namespace; use another name", s.s.kind, name)
}

// untouched reports whether no one has written the object since Put last saw it. After a restart that is unknown:
// the super cluster's hash is then believed, and a tenant's is not.
func (s Store[T]) untouched(obj T) bool {
	version, known := s.s.mark(obj)
	return version == obj.GetResourceVersion() || !known && s.s.super
}

func (s Store[T]) settle(obj T, err error) (T, error) {
	if err == nil {
		s.s.setMark(obj, obj.GetResourceVersion())
	}
	return obj, err
}

// Hash returns a digest of an API value.
func Hash[V any](value V) string {
	data, err := json.Marshal(value)
	utilruntime.Must(err)
	return mapping.Digest(string(data))
}

// WithFirstShard returns labels as they would be on the first shard. A digest of those outlasts a move, which would otherwise
// cost a second write to each object.
func WithFirstShard(labels map[string]string) map[string]string {
	if shard, ok := labels[keys.Shard]; ok && shard != names.FirstShard {
		labels = maps.Clone(labels)
		labels[keys.Shard] = names.FirstShard
	}
	return labels
}

// Same reports whether two values of a built-in type mean the same. It is several times as quick as reflection when
// they do.
func Same[M interface{ Marshal() ([]byte, error) }](a, b M) bool {
	first, err := a.Marshal()
	second, other := b.Marshal()
	return err == nil && other == nil && bytes.Equal(first, second) || equality.Semantic.DeepEqual(a, b)
}
