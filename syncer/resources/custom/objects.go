package custom

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/networkpolicy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

type resource = engine.Resource[*unstructured.Unstructured]

// down declares a namespaced kind. Fill refuses what lower does, so the other steps need not.
func (k *kind) down(r resource) engine.Controller {
	return withdrawing(r, engine.ToSuper[*unstructured.Unstructured]{
		Resource: r,
		Fill: func(s *engine.Session, below, original *unstructured.Unstructured) error {
			l, err := lower(s.Settings, k.Fields, original)
			if err != nil {
				return err
			}
			setContent(below, l.content)
			return passRestrictions(s, below, original)
		},
		Refs: func(s *engine.Session, original *unstructured.Unstructured) []engine.Key {
			// An object whose last edit is refused keeps its copy, and that copy its Secrets.
			l, err := lower(s.Settings, k.carriedFields(), original)
			if err != nil {
				return nil
			}
			return l.refs
		},
		Covers: func(below, sent *unstructured.Unstructured) bool { return covers(content(below), content(sent)) },
		Then: func(ctx context.Context, s *engine.Session, original, below *unstructured.Unstructured) error {
			l, err := lower(s.Settings, k.Fields, original)
			if err != nil {
				return err
			}
			// The Secrets come first: whoever sees Ready expects them.
			err = bringBack(ctx, s, l, below)
			if len(l.results) > 0 {
				s.EnqueueAfter(r.Key(original.GetNamespace(), original.GetName()), recheckPeriod)
			}
			return errors.Join(err, k.raiseStatus(ctx, s, r, l, below))
		},
		Watches: []engine.Watch{resources.Secrets.WatchTenant(enqueueMaker(r))},
	}.Controller())
}

// isolated makes no first copy while the tenant cannot be isolated, as the kind's controller may run pods for it.
func isolated(r resource, objects engine.Controller) engine.Controller {
	send := objects.Reconcile
	objects.Reconcile = func(ctx context.Context, s *engine.Session, key engine.Key) error {
		original, wanted := r.In(s.Tenant).Get(key.Namespace, key.Name)
		_, copied := r.In(s.Super).Get(s.Namespace(key.Namespace), key.Name)
		if wanted && !copied {
			if err := networkpolicy.CheckIsolation(ctx, s); err != nil {
				return r.Report(ctx, s, original, err)
			}
		}
		return send(ctx, s, key)
	}
	return objects
}

func (k *kind) carriedFields() []infrav1.CustomField {
	var fields []infrav1.CustomField
	for _, field := range k.Fields {
		if field.Type == infrav1.FieldSecret || field.Type == infrav1.FieldConfigMap {
			fields = append(fields, infrav1.CustomField{Path: field.Path, Type: field.Type})
		}
	}
	return fields
}

func (k *kind) raiseStatus(ctx context.Context, s *engine.Session, r resource, l *lowered, below *unstructured.Unstructured) error {
	status, err := l.raise(k.Fields, below, func(name string) string {
		if namespace, ok := engine.Namespaces.In(s.Super).Get("", name); ok && namespace.Labels[keys.Tenant] == s.ID {
			return namespace.Annotations[keys.Namespace]
		}
		return ""
	})
	if err != nil || translate.Hash(status) == translate.Hash(l.original.Object["status"]) {
		return err
	}
	changed := l.original.DeepCopy()
	if changed.Object["status"] = status; status == nil {
		delete(changed.Object, "status")
	}
	_, err = r.In(s.Tenant).MirrorStatus(ctx, changed, translate.Hash(status))
	return err
}

// up declares a cluster-scoped kind.
func (k *kind) up(r resource) engine.Controller {
	r.Scope = engine.Shared
	return engine.ToTenant[*unstructured.Unstructured]{
		Resource: r,
		Select: func(_ *engine.Session, below *unstructured.Unstructured) bool {
			if !k.Visible.Match(below.GetName()) {
				return false
			}
			_, err := shown(k.Fields, below)
			return err == nil
		},
		Fill: func(_ *engine.Session, view, below *unstructured.Unstructured) {
			// Select has just accepted this very object.
			fields, _ := shown(k.Fields, below)
			delete(view.Object, "status")
			setContent(view, fields)
		},
	}.Controller()
}

// shown returns the content and status of a cluster-scoped object, less its Refused fields.
func shown(fields []infrav1.CustomField, below *unstructured.Unstructured) (object, error) {
	view := content(below)
	if status, ok := below.DeepCopy().Object["status"]; ok {
		view["status"] = status
	}
	for _, field := range fields {
		if field.Type != infrav1.FieldRefused {
			continue
		}
		if err := rewrite(view, field.Path, func(string, any) (any, error) { return omitValue, nil }); err != nil {
			return nil, err
		}
	}
	return view, nil
}
