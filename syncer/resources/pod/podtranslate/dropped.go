package podtranslate

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

// absentMeans has, by a field's name, the value that a pod which leaves the field out runs with.
var absentMeans = map[string]string{
	"hostUsers": "true", "runtimeClassName": "", "shareProcessNamespace": "false", "setHostnameAsFQDN": "false",
	"privileged": "false", "allowPrivilegeEscalation": "true", "readOnlyRootFilesystem": "false", "runAsNonRoot": "false", "hostProcess": "false",
	"procMount":                string(corev1.DefaultProcMount),
	"supplementalGroupsPolicy": string(corev1.SupplementalGroupsPolicyMerge),
	"fsGroupChangePolicy":      string(corev1.FSGroupChangeAlways),
	"recursiveReadOnly":        string(corev1.RecursiveReadOnlyDisabled),
	"mountPropagation":         string(corev1.MountPropagationNone),
	"readOnly":                 "false", "optional": "false",
}

// isDefault reports whether a field only spells out its default, so that dropping it loses nothing.
func isDefault(path string, v reflect.Value) bool {
	value, known := absentMeans[path[strings.LastIndex(path, ".")+1:]]
	return known && fmt.Sprint(reflect.Indirect(v)) == value
}

// Dropped returns the paths of the fields that were sent and that the copy lacks. An API server says nothing when it
// drops a field that it does not know, or whose feature is off.
func Dropped(s translate.Settings, original, copied *corev1.Pod) []string {
	sent := specFor(s, original, Inputs{Placement: Placement{Bound: original.Spec.NodeName != ""}})
	paths := missing("spec", reflect.ValueOf(sent), reflect.ValueOf(copied.Spec))
	slices.Sort(paths)
	return slices.Compact(paths)
}

func missing(path string, sent, kept reflect.Value) []string {
	switch {
	case isUnset(sent), isDefault(path, sent):
		return nil
	case sent.Kind() == reflect.Struct:
		return missingFields(path, sent, kept)
	case isUnset(kept):
		return []string{path}
	case sent.Kind() == reflect.Pointer && sent.Elem().Kind() == reflect.Struct:
		return missingFields(path, sent.Elem(), kept.Elem())
	case sent.Kind() == reflect.Slice && sent.Type().Elem().Kind() == reflect.Struct:
		return missingInItems(path, sent, kept)
	}
	return nil
}

func missingFields(path string, sent, kept reflect.Value) (paths []string) {
	for i := range sent.NumField() {
		// Most fields are unset, and to name one costs far more than to look at it.
		if isUnset(sent.Field(i)) {
			continue
		}
		field := sent.Type().Field(i)
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			paths = append(paths, missing(path+"."+name, sent.Field(i), kept.Field(i))...)
		} else if field.Anonymous {
			paths = append(paths, missing(path, sent.Field(i), kept.Field(i))...)
		}
	}
	return paths
}

// missingInItems pairs items by name, as a webhook may have added some. Those that it cannot pair are left out.
func missingInItems(path string, sent, kept reflect.Value) (paths []string) {
	keptItems := byName(kept)
	for name, items := range byName(sent) {
		if len(items) != len(keptItems[name]) {
			continue
		}
		for i, item := range items {
			paths = append(paths, missingFields(fmt.Sprintf("%s[%s]", path, name), item, keptItems[name][i])...)
		}
	}
	return paths
}

func byName(list reflect.Value) map[string][]reflect.Value {
	items := map[string][]reflect.Value{}
	for i := range list.Len() {
		name := ""
		if field := list.Index(i).FieldByName("Name"); field.Kind() == reflect.String {
			name = field.String()
		}
		items[name] = append(items[name], list.Index(i))
	}
	return items
}

func isUnset(v reflect.Value) bool {
	return v.IsZero() || (v.Kind() == reflect.Slice || v.Kind() == reflect.Map) && v.Len() == 0
}
