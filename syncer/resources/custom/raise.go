package custom

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
)

// raise returns the status of the object's copy in the tenant's names, or nil. Lookup gives the tenant's name for one of
// its super namespaces, and "" for any other.
func (l *lowered) raise(fields []infrav1.CustomField, below *unstructured.Unstructured, lookup func(string) string) (any, error) {
	obj := object{"status": runtime.DeepCopyJSONValue(below.Object["status"])}
	back := func(namespace string) (string, bool) {
		if _, known := l.namespaces[namespace]; !known {
			if name := lookup(namespace); name != "" {
				l.namespaces[namespace] = name
			}
		}
		name, known := l.namespaces[namespace]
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
	return l.reword(obj["status"], l.replacer(), below.GetGeneration()), nil
}

func isShared(fields []infrav1.CustomField, target infrav1.SharedObject) bool {
	return slices.ContainsFunc(fields, func(field infrav1.CustomField) bool { return slices.Contains(field.Shared, target) })
}

func (l *lowered) replacer() *strings.Replacer {
	var pairs []string
	for _, back := range []map[string]string{l.namespaces, l.names, l.results} {
		for _, below := range slices.Sorted(maps.Keys(back)) {
			if below != back[below] {
				pairs = append(pairs, below, back[below])
			}
		}
	}
	return strings.NewReplacer(pairs...)
}

// reword puts the tenant's names into all text, and the original's generation in place of the copy's.
func (l *lowered) reword(value any, names *strings.Replacer, generation int64) any {
	switch value := value.(type) {
	case string:
		return names.Replace(value)
	case []any:
		for i, item := range value {
			value[i] = l.reword(item, names, generation)
		}
	case object:
		for field, item := range value {
			value[field] = l.reword(item, names, generation)
		}
		if observed, ok := value["observedGeneration"].(int64); ok {
			// The copy is up to date, so its controller is as far behind the one as behind the other.
			value["observedGeneration"] = max(l.original.GetGeneration()-max(generation-observed, 0), 0)
		}
	}
	return value
}
