package engine

import (
	"context"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

// ToTenant declares a cluster-scoped kind whose objects are shown to the tenant under their own names. An object that the
// tenant made itself is left alone, and hides the super cluster's.
type ToTenant[T client.Object] struct {
	Resource[T]
	// Select says whether the tenant sees an object. The default is that it sees all.
	Select func(t *Session, below T) bool
	// Fill writes an object's content onto the tenant's view of it, which is new or exists.
	Fill func(t *Session, view, below T)
	// Prefix, if set, goes before each name in the tenant.
	Prefix string
}

// Controller returns the kind that the declaration describes.
func (u ToTenant[T]) Controller() Controller {
	viewChanged := func(t *Session, c Change[T]) {
		if name, ok := strings.CutPrefix(c.Last.GetName(), u.Prefix); ok {
			t.Enqueue(u.Key("", name))
		}
	}
	return Controller{
		Name: u.ControllerName(), Watches: []Watch{u.WatchTenant(viewChanged), u.WatchSuper(u.EnqueueSelf)}, Reconcile: u.reconcile,
		Subject: func(key Key) Key { return u.Key("", u.Prefix+key.Name) },
	}
}

func (u ToTenant[T]) reconcile(ctx context.Context, t *Session, key Key) error {
	above := u.In(t.Tenant)
	view, exists := above.Get("", u.Prefix+key.Name)
	if exists && !IsManaged(view) {
		return nil
	}
	below, wanted := u.In(t.Super).Get("", key.Name)
	wanted = wanted && t.Allowed() && (u.Select == nil || u.Select(t, below))
	// Of several clusters' objects with one name, the tenant sees the home cluster's, or else the one that came first.
	if exists && t.SourceOf(view) != t.TargetName() && (t.Target != nil || !wanted) {
		return nil
	}
	if !wanted {
		if exists && view.GetDeletionTimestamp() == nil {
			return above.Delete(ctx, view)
		}
		return nil
	}
	want := above.s.empty().(T)
	want.SetName(u.Prefix + key.Name)
	want.SetLabels(t.ViewMeta(key.Name).Labels)
	u.Fill(t, want, below)
	_, err := above.Put(ctx, want, func(existing, _ T) { u.Fill(t, existing, below) })
	if exists && apierrors.IsInvalid(err) {
		// Most of a class is immutable, so one that was replaced below is replaced above.
		return above.Delete(ctx, view)
	}
	return err
}

// SourceOf returns the target whose object a view shows. It is "" for the home cluster, which also clears up after a
// target that is gone.
func (t *Session) SourceOf(view client.Object) string {
	if name := view.GetLabels()[keys.Target]; t.TargetNamed(name) != nil {
		return name
	}
	return ""
}
