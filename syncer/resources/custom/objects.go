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

// namespacedController copies the objects of a namespaced kind. Fill reports each error of toSuper, so the other steps need not.
func (k *syncedCRD) namespacedController(r resource) engine.Controller {
	return withdrawing(r, engine.ToSuper[*unstructured.Unstructured]{
		Resource: r,
		Fill: func(s *engine.Session, copied, original *unstructured.Unstructured) error {
			tr, err := toSuper(s.Settings, k.Fields, original)
			if err != nil {
				return err
			}
			setContent(copied, tr.content)
			return passRestrictions(s, copied, original)
		},
		Refs: func(s *engine.Session, original *unstructured.Unstructured) []engine.Key {
			// An object whose last edit is refused keeps its copy, and that copy its Secrets.
			tr, err := toSuper(s.Settings, k.carriedFields(), original)
			if err != nil {
				return nil
			}
			return tr.refs
		},
		Covers: func(copied, sent *unstructured.Unstructured) bool { return covers(content(copied), content(sent)) },
		Then: func(ctx context.Context, s *engine.Session, original, copied *unstructured.Unstructured) error {
			tr, err := toSuper(s.Settings, k.Fields, original)
			if err != nil {
				return err
			}
			// The Secrets come first: whoever sees Ready expects them.
			err = syncResults(ctx, s, tr, copied)
			if len(tr.results) > 0 {
				s.EnqueueAfter(r.Key(original.GetNamespace(), original.GetName()), recheckPeriod)
			}
			return errors.Join(err, k.syncStatus(ctx, s, r, tr, copied))
		},
		Watches: []engine.Watch{resources.Secrets.WatchTenant(enqueueMaker(r))},
	}.Controller())
}

// isolated makes no first copy while the tenant cannot be isolated, as the kind's controller may run pods for it.
func isolated(r resource, objects engine.Controller) engine.Controller {
	reconcile := objects.Reconcile
	objects.Reconcile = func(ctx context.Context, s *engine.Session, key engine.Key) error {
		original, wanted := r.In(s.Tenant).Get(key.Namespace, key.Name)
		_, exists := r.In(s.Super).Get(s.Namespace(key.Namespace), key.Name)
		if wanted && !exists {
			if err := networkpolicy.CheckIsolation(ctx, s); err != nil {
				return r.Report(ctx, s, original, err)
			}
		}
		return reconcile(ctx, s, key)
	}
	return objects
}

func (k *syncedCRD) carriedFields() []infrav1.CustomField {
	var fields []infrav1.CustomField
	for _, field := range k.Fields {
		if field.Type == infrav1.FieldSecret || field.Type == infrav1.FieldConfigMap {
			fields = append(fields, infrav1.CustomField{Path: field.Path, Type: field.Type})
		}
	}
	return fields
}

func (k *syncedCRD) syncStatus(ctx context.Context, s *engine.Session, r resource, tr *translation, copied *unstructured.Unstructured) error {
	status, err := tr.statusToTenant(k.Fields, copied, func(name string) string {
		if namespace, ok := engine.Namespaces.In(s.Super).Get("", name); ok && namespace.Labels[keys.Tenant] == s.ID {
			return namespace.Annotations[keys.Namespace]
		}
		return ""
	})
	if err != nil || translate.Hash(status) == translate.Hash(tr.original.Object["status"]) {
		return err
	}
	changed := tr.original.DeepCopy()
	changed.Object["status"] = status
	if status == nil {
		delete(changed.Object, "status")
	}
	_, err = r.In(s.Tenant).MirrorStatus(ctx, changed, translate.Hash(status))
	return err
}

// clusterScopedController gives the tenant views of the objects of a cluster-scoped kind.
func (k *syncedCRD) clusterScopedController(r resource) engine.Controller {
	r.Scope = engine.Shared
	return engine.ToTenant[*unstructured.Unstructured]{
		Resource: r,
		Select: func(_ *engine.Session, source *unstructured.Unstructured) bool {
			if !k.Visible.Match(source.GetName()) {
				return false
			}
			_, err := shown(k.Fields, source)
			return err == nil
		},
		Fill: func(_ *engine.Session, view, source *unstructured.Unstructured) {
			// Select has just accepted this very object.
			fields, _ := shown(k.Fields, source)
			delete(view.Object, "status")
			setContent(view, fields)
		},
	}.Controller()
}

// shown returns the content and status of a cluster-scoped object, less its Refused fields.
func shown(fields []infrav1.CustomField, source *unstructured.Unstructured) (object, error) {
	view := content(source)
	if status, ok := source.DeepCopy().Object["status"]; ok {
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
