package engine

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

// ToSuper declares a controller that copies a tenant's namespaced objects to the super cluster.
type ToSuper[T client.Object] struct {
	Resource[T]
	// Fill writes an original's content onto its copy, which is new or exists. It must not change or share with the
	// copy anything that it then edits. An error leaves the copy as it was; a refusal is shown to the tenant.
	Fill func(s *Session, copied, original T) error

	// The rest is optional.

	// Select says whether an object is copied. The default is that all are.
	Select func(s *Session, original T) bool
	// Rename gives the copy's name.
	Rename func(name string) string
	// Refs returns the objects that must be copied with this one, and before it.
	Refs func(s *Session, original T) []Key
	// Status writes the copy's status onto the original.
	Status func(s *Session, original, copied T)
	// Covers reports whether a copy that someone has written to still holds all that was sent. It is then left alone
	// until the original changes.
	Covers func(copied, sent T) bool
	// Then runs when the copy is up to date.
	Then func(ctx context.Context, s *Session, original, copied T) error
	// Watches and Reads are as in [Controller]. The resource itself is always watched, on both sides.
	Watches []Watch
	Reads   []CacheRef
}

// Controller returns the controller that the declaration describes.
func (d ToSuper[T]) Controller() Controller {
	return Controller{
		Name:      d.ControllerName(),
		Watches:   append([]Watch{d.WatchTenant(d.originalChanged), d.WatchSuper(d.EnqueueOriginal)}, d.Watches...),
		Reads:     d.Reads,
		Reconcile: d.reconcile,
	}
}

func (d ToSuper[T]) originalChanged(s *Session, c Change[T]) {
	key := d.Key(c.Last.GetNamespace(), c.Last.GetName())
	if d.Refs != nil {
		var refs []Key
		if !c.Gone && d.selects(s, c.Now) {
			refs = d.Refs(s, c.Now)
		}
		s.References.Set(key, refs)
	}
	s.Enqueue(key)
}

func (d ToSuper[T]) selects(s *Session, original T) bool {
	return d.Select == nil || d.Select(s, original)
}

func (d ToSuper[T]) reconcile(ctx context.Context, s *Session, key Key) error {
	name := key.Name
	if d.Rename != nil {
		name = d.Rename(name)
	}
	original, present := d.In(s.Tenant).Get(key.Namespace, key.Name)
	wanted := present && d.selects(s, original)
	copied, exists := d.In(s.Super).Get(s.Namespace(key.Namespace), name)
	if exists {
		if _, _, ours := s.Original(copied); !ours {
			if !wanted {
				return nil
			}
			return d.Report(ctx, s, original, policy.Refuse("the name %q is taken in the super cluster", key.Name))
		}
		// Retains is checked before Select is asked again, because it is released after the referrers are recorded.
		if !wanted && present && translate.IsCopy(copied, original) && (s.Controllers.retained(key.Controller) || d.selects(s, original)) {
			return fmt.Errorf("%w to learn whether anything refers to it", ErrWait)
		}
		if !wanted || !translate.IsCopy(copied, original) {
			return d.remove(ctx, s, copied, wanted)
		}
	}
	// An original that is being deleted keeps the copy that it has, and gets no new one.
	if !wanted || !exists && original.GetDeletionTimestamp() != nil && !s.References.Has(key) {
		return nil
	}
	copied, err := d.put(ctx, s, original, name)
	if err != nil {
		return d.Report(ctx, s, original, err)
	}
	if d.Then != nil {
		err = d.Report(ctx, s, original, d.Then(ctx, s, original, copied))
	}
	return errors.Join(err, d.syncStatus(ctx, s, original, copied))
}

func (d ToSuper[T]) syncStatus(ctx context.Context, s *Session, original, copied T) error {
	if d.Status == nil {
		return nil
	}
	changed := original.DeepCopyObject().(T)
	d.Status(s, changed, copied)
	if equality.Semantic.DeepEqual(changed, original) {
		return nil
	}
	_, err := d.In(s.Tenant).Patch(ctx, original, changed, "status")
	return err
}

func (d ToSuper[T]) remove(ctx context.Context, s *Session, copied T, replace bool) error {
	if copied.GetDeletionTimestamp() == nil {
		if err := d.In(s.Super).Delete(ctx, copied); err != nil {
			return err
		}
	}
	if replace {
		return fmt.Errorf("%w for the old %s %q to go", ErrWait, d.Kind, copied.GetName())
	}
	return nil
}

func (d ToSuper[T]) put(ctx context.Context, s *Session, original T, name string) (T, error) {
	want, meta := d.empty(), s.CopyMeta(original)
	if name != meta.Name {
		meta.Annotations[keys.Name] = meta.Name
	}
	want.SetNamespace(meta.Namespace)
	want.SetName(name)
	want.SetLabels(meta.Labels)
	want.SetAnnotations(meta.Annotations)
	if err := d.Fill(s, want, original); err != nil {
		return want, err
	}
	if _, err := s.SuperNamespace(ctx, original.GetNamespace()); err != nil {
		return want, err
	}
	if d.Refs != nil {
		for _, ref := range d.Refs(s, original) {
			if err := s.Sync(ctx, ref); err != nil {
				return want, err
			}
		}
	}
	// Fill has just accepted this same original.
	return d.In(s.Super).PutUnlessCovered(ctx, want, func(existing, _ T) { _ = d.Fill(s, existing, original) }, d.Covers)
}
