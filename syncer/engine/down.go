package engine

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
)

// ToSuper declares a namespaced kind whose objects are copied from the tenant to the super cluster.
type ToSuper[T client.Object] struct {
	Resource[T]
	// Fill writes an original's content onto its copy, which is new or exists. It must not change or share with the
	// copy anything that it then edits. An error leaves the copy as it was; a refusal is shown to the tenant.
	Fill func(t *Session, below, original T) error

	// The rest is optional.

	// Select says whether an object goes down. The default is that all do.
	Select func(t *Session, original T) bool
	// Rename gives the copy's name.
	Rename func(name string) string
	// Refs returns the objects that must go down with this one, and before it.
	Refs func(t *Session, original T) []Key
	// Status writes the copy's status onto the original.
	Status func(t *Session, original, below T)
	// Covers reports whether a copy that someone has written to still holds all that was sent. It is then left alone
	// until the original changes.
	Covers func(below, sent T) bool
	// Then runs when the copy is up to date.
	Then func(ctx context.Context, t *Session, original, below T) error
	// Watches are further events that matter.
	Watches []Watch
}

// Controller returns the kind that the declaration describes.
func (d ToSuper[T]) Controller() Controller {
	return Controller{
		Name:      d.ControllerName(),
		Watches:   append([]Watch{d.WatchTenant(d.originalChanged), d.WatchSuper(d.EnqueueOriginal)}, d.Watches...),
		Reconcile: d.reconcile,
	}
}

func (d ToSuper[T]) originalChanged(t *Session, c Change[T]) {
	key := d.Key(c.Last.GetNamespace(), c.Last.GetName())
	if d.Refs != nil {
		var refs []Key
		if !c.Gone && d.selects(t, c.Now) {
			refs = d.Refs(t, c.Now)
		}
		t.Refer(key, refs)
	}
	t.Enqueue(key)
}

func (d ToSuper[T]) selects(t *Session, original T) bool {
	return d.Select == nil || d.Select(t, original)
}

func (d ToSuper[T]) reconcile(ctx context.Context, t *Session, key Key) error {
	name := key.Name
	if d.Rename != nil {
		name = d.Rename(name)
	}
	original, present := d.In(t.Tenant).Get(key.Namespace, key.Name)
	wanted := present && d.selects(t, original)
	below, exists := d.In(t.Super).Get(t.Namespace(key.Namespace), name)
	if exists {
		if _, _, ours := t.Original(below); !ours {
			if !wanted {
				return nil
			}
			return d.Report(ctx, t, original, policy.Refuse("the name %q is taken in the super cluster", key.Name))
		}
		// The hold is read before Select is asked again, as it is released after the referrers are recorded.
		if !wanted && present && IsCopy(below, original) && (t.held(key.Controller) || d.selects(t, original)) {
			return fmt.Errorf("%w to learn whether anything refers to it", ErrWait)
		}
		if !wanted || !IsCopy(below, original) {
			return d.remove(ctx, t, below, wanted)
		}
	}
	// An original that is on its way out keeps the copy that it has, and gets no new one.
	if !wanted || !exists && original.GetDeletionTimestamp() != nil && !t.Wanted(key) {
		return nil
	}
	below, err := d.put(ctx, t, original, name)
	if err != nil {
		return d.Report(ctx, t, original, err)
	}
	if d.Then != nil {
		err = d.Report(ctx, t, original, d.Then(ctx, t, original, below))
	}
	return errors.Join(err, d.raiseStatus(ctx, t, original, below))
}

func (d ToSuper[T]) raiseStatus(ctx context.Context, t *Session, original, below T) error {
	if d.Status == nil {
		return nil
	}
	changed := original.DeepCopyObject().(T)
	if d.Status(t, changed, below); equality.Semantic.DeepEqual(changed, original) {
		return nil
	}
	_, err := d.In(t.Tenant).Patch(ctx, original, changed, "status")
	return err
}

func (d ToSuper[T]) remove(ctx context.Context, t *Session, below T, replace bool) error {
	if below.GetDeletionTimestamp() == nil {
		if err := d.In(t.Super).Delete(ctx, below); err != nil {
			return err
		}
	}
	if replace {
		return fmt.Errorf("%w for the old %s %q to go", ErrWait, d.Resource.Kind, below.GetName())
	}
	return nil
}

func (d ToSuper[T]) put(ctx context.Context, t *Session, original T, name string) (T, error) {
	below := d.In(t.Super)
	want, meta := below.s.empty().(T), t.CopyMeta(original)
	if name != meta.Name {
		meta.Annotations[keys.Name] = meta.Name
	}
	want.SetNamespace(meta.Namespace)
	want.SetName(name)
	want.SetLabels(meta.Labels)
	want.SetAnnotations(meta.Annotations)
	if err := d.Fill(t, want, original); err != nil {
		return want, err
	}
	if _, err := t.SuperNamespace(ctx, original.GetNamespace()); err != nil {
		return want, err
	}
	if d.Refs != nil {
		for _, ref := range d.Refs(t, original) {
			if err := t.Sync(ctx, ref); err != nil {
				return want, err
			}
		}
	}
	// Fill has just accepted this very original.
	return below.put(ctx, want, func(existing, _ T) { _ = d.Fill(t, existing, original) }, d.Covers)
}
