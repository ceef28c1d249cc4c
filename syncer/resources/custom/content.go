package custom

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// envelope reports whether a top-level field is not content.
func envelope(field string) bool {
	return field == "apiVersion" || field == "kind" || field == "metadata" || field == "status"
}

// content returns a copy of what an object's author wrote. Not every kind keeps that under spec.
func content(obj *unstructured.Unstructured) object {
	fields := maps.Clone(obj.Object)
	maps.DeleteFunc(fields, func(field string, _ any) bool { return envelope(field) })
	return runtime.DeepCopyJSON(fields)
}

func setContent(obj *unstructured.Unstructured, fields object) {
	maps.DeleteFunc(obj.Object, func(field string, _ any) bool { return !envelope(field) })
	maps.Copy(obj.Object, fields)
}

// covers reports whether actual is sent with at most fields added, as by a webhook or a controller that sets defaults.
func covers(actual, sent any) bool {
	switch sent := sent.(type) {
	case object:
		fields, ok := actual.(object)
		for field, value := range sent {
			ok = ok && covers(fields[field], value)
		}
		return ok
	case []any:
		items, ok := actual.([]any)
		return ok && slices.EqualFunc(items, sent, covers)
	}
	return actual == sent
}
