package cache

import (
	"cmp"
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

// Put makes the object exist as wanted, and writes only on change. Fill copies want's content onto an existing object,
// and may be nil; Put merges the metadata. The caller must not use want afterwards.
//
// A server's defaults and webhooks leave an object unlike what was sent, so a difference alone is no reason to write.
// Put writes when the hash of want is not the one last sent, or when someone else has written since.
func (s Store[T]) Put(ctx context.Context, want T, fill func(existing, want T)) (T, error) {
	return s.PutUnlessCovered(ctx, want, fill, nil)
}

// PutUnlessCovered is Put, but leaves the content of an object that someone else has written to while want is unchanged
// and covers reports that the object still holds all of it. Covers may be nil.
func (s Store[T]) PutUnlessCovered(ctx context.Context, want T, fill func(existing, want T), covers func(existing, want T) bool) (T, error) {
	translate.RecordKeys(want)
	labels := want.GetLabels()
	want.SetLabels(translate.WithFirstShard(labels))
	hash, annotations := translate.Hash(want), want.GetAnnotations()
	want.SetLabels(labels)
	annotations[keys.Hash] = hash
	want.SetAnnotations(annotations)

	actual, ok := s.Get(want.GetNamespace(), want.GetName())
	if !ok {
		return s.markCurrent(s.CreateOwn(ctx, want))
	}
	if actual.GetDeletionTimestamp() != nil {
		return actual, fmt.Errorf("%w for the old %s %q to go", ErrWait, s.c.typ.Kind, actual.GetName())
	}
	if s.c.client.super && actual.GetLabels()[keys.Tenant] != want.GetLabels()[keys.Tenant] {
		return actual, s.nameTaken(want.GetName())
	}
	if actual.GetAnnotations()[keys.Hash] == hash && s.untouched(actual) {
		return s.markCurrent(actual, nil)
	}
	changed := actual.DeepCopyObject().(T)
	translate.MergeMetadata(changed, want)
	covered := covers != nil && actual.GetAnnotations()[keys.Hash] == hash && covers(actual, want)
	if fill != nil && !covered {
		fill(changed, want)
	}
	if equality.Semantic.DeepEqual(changed, actual) {
		return s.markCurrent(actual, nil)
	}
	return s.markCurrent(s.Patch(ctx, actual, changed))
}

// CreateOwn is Create, with a refusal if the name is taken by an object that is not the tenant's.
func (s Store[T]) CreateOwn(ctx context.Context, want T) (T, error) {
	created, err := s.Create(ctx, want)
	if !apierrors.IsAlreadyExists(err) {
		return created, err
	}
	obj, exists, failure := s.Fetch(ctx, want.GetNamespace(), want.GetName())
	switch shard := want.GetLabels()[keys.Shard]; {
	case !exists:
	case obj.GetLabels()[keys.Tenant] != want.GetLabels()[keys.Tenant]:
		failure = s.nameTaken(want.GetName())
	case s.c.client.super && obj.GetLabels()[keys.Shard] != shard:
		// A webhook replica that had yet to hear of the tenant's move to this shard has made it, so the cache cannot see it.
		failure = s.c.SetShard(ctx, obj, shard)
	}
	return created, cmp.Or(failure, err)
}

// CheckNotForeign returns a refusal if the server has an object of that name that is not the tenant's. The caches do
// not hold such objects.
func (s Store[T]) CheckNotForeign(ctx context.Context, namespace, name, tenantID string) error {
	obj, ok, err := s.Fetch(ctx, namespace, name)
	if ok && obj.GetLabels()[keys.Tenant] != tenantID {
		return s.nameTaken(name)
	}
	return err
}

func (s Store[T]) nameTaken(name string) error {
	return policy.Refuse("the super cluster has a %s %q of its own in this namespace; use another name", s.c.typ.Kind, name)
}

// untouched reports whether no one has written the object since Put last saw it. After a restart that is unknown:
// the hash is then trusted in a super cluster, and not in a tenant.
func (s Store[T]) untouched(obj T) bool {
	version, known := s.c.mark(obj)
	return version == obj.GetResourceVersion() || !known && s.c.client.super
}

func (s Store[T]) markCurrent(obj T, err error) (T, error) {
	if err == nil {
		s.c.setMark(obj, obj.GetResourceVersion())
	}
	return obj, err
}
