package custom

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
)

// statusToTenant returns the status of the object's copy in the tenant's names, or nil. Lookup gives the tenant's name for one of
// its super namespaces, and "" for any other.
func (tr *translation) statusToTenant(fields []infrav1.CustomField, copied *unstructured.Unstructured, lookup func(string) string) (any, error) {
	obj := object{"status": runtime.DeepCopyJSONValue(copied.Object["status"])}
	back := func(namespace string) (string, bool) {
		if _, known := tr.namespaces[namespace]; !known {
			if name := lookup(namespace); name != "" {
				tr.namespaces[namespace] = name
			}
		}
		name, known := tr.namespaces[namespace]
		return name, known || namespace == ""
	}
	for _, field := range fields {
		if !inStatus(field) {
			continue
		}
		err := rewrite(obj, field.Path, func(at string, value any) (any, error) {
			switch field.Type {
			case infrav1.FieldNamespace:
				namespace, ok := value.(string)
				if !ok {
					return nil, misshapen(at, "a namespace's name")
				}
				if name, ok := back(namespace); ok {
					return name, nil
				}
				return omitItem, nil
			case infrav1.FieldReference:
				ref, target, ok := asReference(value)
				if !ok {
					return nil, misshapen(at, "an object with a name")
				}
				if target.Namespace == "" || isShared(fields, target) {
					return ref, nil
				}
				if ref["namespace"], ok = back(target.Namespace); ok {
					return ref, nil
				}
				return omitItem, nil
			default:
				return omitValue, nil
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return tr.reword(obj["status"], tr.replacer(), copied.GetGeneration()), nil
}

func isShared(fields []infrav1.CustomField, target infrav1.SharedObject) bool {
	return slices.ContainsFunc(fields, func(field infrav1.CustomField) bool { return slices.Contains(field.Shared, target) })
}

func (tr *translation) replacer() *strings.Replacer {
	var pairs []string
	for _, back := range []map[string]string{tr.namespaces, tr.names, tr.results} {
		for _, superName := range slices.Sorted(maps.Keys(back)) {
			if superName != back[superName] {
				pairs = append(pairs, superName, back[superName])
			}
		}
	}
	return strings.NewReplacer(pairs...)
}

// reword puts the tenant's names into all text, and the original's generation in place of the copy's.
func (tr *translation) reword(value any, names *strings.Replacer, generation int64) any {
	switch value := value.(type) {
	case string:
		return names.Replace(value)
	case []any:
		for i, item := range value {
			value[i] = tr.reword(item, names, generation)
		}
	case object:
		for field, item := range value {
			value[field] = tr.reword(item, names, generation)
		}
		if observed, ok := value["observedGeneration"].(int64); ok {
			// The copy is up to date, so its controller is as far behind the one as behind the other.
			value["observedGeneration"] = max(tr.original.GetGeneration()-max(generation-observed, 0), 0)
		}
	}
	return value
}
