package engine

import (
	"context"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

// ToTenant declares a controller that gives the tenant a view of each of a super cluster's cluster-scoped objects. An
// object that the tenant made itself is left alone, and hides the super cluster's object of that name.
type ToTenant[T client.Object] struct {
	Resource[T]
	// Fill writes an object's content onto its view, which is new or exists.
	Fill func(s *Session, view, source T)

	// The rest is optional.

	// Select says whether the tenant sees an object. The default is that it sees all.
	Select func(s *Session, source T) bool
	// Prefix goes before each view's name.
	Prefix string
}

// Controller returns the controller that the declaration describes.
func (d ToTenant[T]) Controller() Controller {
	viewChanged := func(s *Session, c Change[T]) {
		if name, ok := strings.CutPrefix(c.Last.GetName(), d.Prefix); ok {
			s.Enqueue(d.Key("", name))
		}
	}
	return Controller{
		Name: d.ControllerName(), Watches: []Watch{d.WatchTenant(viewChanged), d.WatchSuper(d.EnqueueSelf)}, Reconcile: d.reconcile,
		Subject: func(key Key) Key { return d.Key("", d.Prefix+key.Name) },
	}
}

func (d ToTenant[T]) reconcile(ctx context.Context, s *Session, key Key) error {
	views := d.In(s.Tenant)
	view, exists := views.Get("", d.Prefix+key.Name)
	if exists && !translate.IsManaged(view) {
		return nil
	}
	source, wanted := d.In(s.Super).Get("", key.Name)
	wanted = wanted && s.Allowed() && (d.Select == nil || d.Select(s, source))
	// Of several clusters' objects with one name, the tenant sees the home cluster's, or else the one that came first.
	if exists && s.Clusters().SourceOf(view) != s.TargetName && (s.InTarget() || !wanted) {
		return nil
	}
	if !wanted {
		if exists && view.GetDeletionTimestamp() == nil {
			return views.Delete(ctx, view)
		}
		return nil
	}
	want := d.empty()
	want.SetName(d.Prefix + key.Name)
	want.SetLabels(s.ViewMeta(key.Name).Labels)
	d.Fill(s, want, source)
	_, err := views.Put(ctx, want, func(existing, _ T) { d.Fill(s, existing, source) })
	if exists && apierrors.IsInvalid(err) {
		// Most of a class is immutable, so the view of one that was replaced is replaced too.
		return views.Delete(ctx, view)
	}
	return err
}
