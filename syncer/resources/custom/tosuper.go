package custom

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

// translation is an object's content in the super cluster's names, with what was learnt on the way.
type translation struct {
	settings translate.Settings
	original *unstructured.Unstructured

	content object
	// refs are copied with the object.
	refs []engine.Key
	// namespaces, names and results lead from the super cluster's names back to the tenant's. Results are the Secrets
	// that are synced to the tenant, and names all else that was renamed.
	namespaces, names, results map[string]string
}

// toSuper checks and translates an object. It calls no server, and leaves the original as it is.
func toSuper(s translate.Settings, fields []infrav1.CustomField, original *unstructured.Unstructured) (*translation, error) {
	tr := &translation{
		settings: s, original: original, content: content(original),
		namespaces: map[string]string{}, names: map[string]string{}, results: map[string]string{},
	}
	tr.namespace(original.GetNamespace())
	fields = slices.DeleteFunc(slices.Clone(fields), inStatus)
	// All checks come first, so that they see the tenant's values whatever the order of the fields.
	for _, field := range fields {
		if err := tr.check(field); err != nil {
			return nil, err
		}
	}
	for _, field := range fields {
		err := rewrite(tr.content, field.Path, func(at string, value any) (any, error) { return tr.translate(field, at, value) })
		if err != nil {
			return nil, err
		}
	}
	return tr, nil
}

func inStatus(field infrav1.CustomField) bool { return strings.HasPrefix(field.Path, "status.") }

func (tr *translation) check(field infrav1.CustomField) error {
	profile, found := tr.settings.Policy, false
	values := slices.Clone(field.Values)
	for i, value := range values {
		values[i] = strings.NewReplacer("{name}", tr.settings.Name, "{namespace}", tr.settings.Source.Namespace).Replace(value)
	}
	err := rewrite(tr.content, field.Path, func(at string, value any) (any, error) {
		found = found || value != ""
		if field.Type == infrav1.FieldRefused {
			return nil, profile.Forbid(at, "this field")
		}
		if field.Type != infrav1.FieldRestricted {
			return value, nil
		}
		switch value.(type) {
		case object, []any:
			return nil, misshapen(at, "a single value")
		}
		if text := fmt.Sprint(value); !slices.ContainsFunc(values, func(pattern string) bool { return matches(pattern, text) }) {
			return nil, profile.Forbid(at, strconv.Quote(text)+"; it allows "+strings.Join(values, ", "))
		}
		return value, nil
	})
	if err == nil && field.Required && !found {
		return profile.Forbid(field.Path, "leaving this field out")
	}
	return err
}

func matches(pattern, text string) bool {
	prefix, suffix, wild := strings.Cut(pattern, "*")
	rest, ok := strings.CutPrefix(text, prefix)
	return ok && (rest == "" && !wild || wild && strings.HasSuffix(rest, suffix))
}

func (tr *translation) translate(field infrav1.CustomField, at string, value any) (any, error) {
	text, isText := value.(string)
	switch field.Type {
	case infrav1.FieldNamespace:
		if !isText {
			return nil, misshapen(at, "a namespace's name")
		}
		return tr.namespace(text), nil
	case infrav1.FieldResultSecret:
		if !isText {
			return nil, misshapen(at, "a Secret's name")
		}
		return tr.result(text), nil
	case infrav1.FieldNamespaceSelector:
		return tr.selector(at, value)
	case infrav1.FieldSecret, infrav1.FieldConfigMap:
		if isText {
			return tr.carry(field.Type, "", text), nil
		}
		return tr.reference(field, at, value)
	case infrav1.FieldReference:
		return tr.reference(field, at, value)
	default:
		return value, nil
	}
}

func (tr *translation) namespace(name string) string {
	if name == "" {
		return ""
	}
	superName := tr.settings.Namespace(name)
	tr.namespaces[superName] = name
	return superName
}

func (tr *translation) reference(field infrav1.CustomField, at string, value any) (any, error) {
	ref, target, ok := asReference(value)
	if !ok {
		return nil, misshapen(at, "an object with a name")
	}
	if field.Type != infrav1.FieldReference && target.Name != "" {
		ref["name"] = tr.carry(field.Type, target.Namespace, target.Name)
	}
	if target.Namespace != "" && !slices.Contains(field.Shared, target) {
		ref["namespace"] = tr.namespace(target.Namespace)
	}
	return ref, nil
}

func asReference(value any) (ref object, target infrav1.SharedObject, ok bool) {
	ref, ok = value.(object)
	target.Name, _ = ref["name"].(string)
	namespace, isText := ref["namespace"].(string)
	target.Namespace = namespace
	return ref, target, ok && (isText || ref["namespace"] == nil)
}

// carry takes along a Secret or ConfigMap, whose field type is also its kind.
func (tr *translation) carry(kind infrav1.FieldType, namespace, name string) string {
	if name == "" {
		return ""
	}
	tr.refs = append(tr.refs, engine.Key{Controller: string(kind), Namespace: cmp.Or(namespace, tr.original.GetNamespace()), Name: name})
	superName := mapping.Data(name)
	tr.names[superName] = name
	return superName
}

// result gives a name that only this very object has, and that no copy of a tenant's Secret can have. So whatever Secret
// appears under it is the object's doing.
func (tr *translation) result(name string) string {
	if name == "" {
		return ""
	}
	superName := mapping.Own("result-" + mapping.Digest(string(tr.original.GetUID())+"/"+name))
	tr.results[superName] = name
	return superName
}

func (tr *translation) selector(at string, value any) (any, error) {
	fields, ok := value.(object)
	if !ok {
		return nil, misshapen(at, "a label selector")
	}
	var selector metav1.LabelSelector
	if err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(fields, &selector, true); err != nil {
		return nil, policy.Refuse("%s: not a label selector: %v", at, err)
	}
	return runtime.DefaultUnstructuredConverter.ToUnstructured(tr.settings.NamespaceSelector(&selector))
}
