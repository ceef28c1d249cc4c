package podtranslate

import (
	"reflect"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

// securityNames are the fields that, with all their subfields, say what a container may do and who may use a volume's files.
var securityNames = sets.New(
	"securityContext", "hostUsers", "runtimeClassName", "readOnly", "recursiveReadOnly", "bindMountOptions", "mode", "user", "defaultUser",
)

// HasSecurityFields reports whether the spec sets any field that CheckKept looks for.
func HasSecurityFields(spec *corev1.PodSpec) bool { return len(securityFields(spec)) > 0 }

// CheckSecurity refuses a pod whose copy, as the super cluster has stored it, lacks one of its security fields.
func CheckSecurity(s translate.Settings, original, copied *corev1.Pod) error {
	return CheckKept(new(specFor(s, original, Inputs{})), &copied.Spec)
}

// CheckKept refuses a spec if a server has dropped one of its security fields. A value that a webhook has changed is the
// administrator's choice.
func CheckKept(sent, kept *corev1.PodSpec) error {
	wanted := securityFields(sent)
	if len(wanted) == 0 {
		return nil
	}
	lost, stored := sets.New[string](), securityFields(kept)
	for path, matters := range wanted {
		if _, ok := stored[path]; matters && !ok {
			lost.Insert(path)
		}
	}
	if len(lost) > 0 {
		return policy.Refuse("the super cluster drops %s, and no container runs without a security field; "+
			"remove it, or ask for a super cluster that supports it", strings.Join(sets.List(lost), ", "))
	}
	return nil
}

// securityFields returns the paths of those that are set, and for each whether it differs from its default.
func securityFields(spec *corev1.PodSpec) map[string]bool {
	found := map[string]bool{}
	findSecurity(found, "spec", reflect.ValueOf(spec), false)
	return found
}

func findSecurity(found map[string]bool, path string, v reflect.Value, within bool) {
	switch {
	case v.Kind() == reflect.Pointer && v.Elem().Kind() == reflect.Struct:
		findSecurity(found, path, v.Elem(), within)
	case v.Kind() == reflect.Struct:
		for i := range v.NumField() {
			if isUnset(v.Field(i)) {
				continue
			}
			field := v.Type().Field(i)
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
				findSecurity(found, path+"."+name, v.Field(i), within || securityNames.Has(name))
			} else if field.Anonymous {
				findSecurity(found, path, v.Field(i), within)
			}
		}
	case v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Struct:
		// Items go by name, as a webhook may have added some.
		for name, items := range byName(v) {
			for _, item := range items {
				findSecurity(found, path+"["+name+"]", item, within)
			}
		}
	case within:
		// Two mounts of one volume have the same path.
		found[path] = found[path] || !isDefault(path, v)
	}
}
