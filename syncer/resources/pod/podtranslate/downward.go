package podtranslate

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
)

// The kubelet would answer the downward API from the copy. So each field that differs is published, with the tenant's
// value, in an annotation of the copy's, and is read from there. That keeps volumes live and needs no escaping.

// redirectField points a reference at the annotation that holds the tenant's value.
func redirectField(field *corev1.ObjectFieldSelector) {
	if key := fieldAnnotation(field.FieldPath); key != "" {
		field.FieldPath = "metadata.annotations['" + key + "']"
	}
}

// publishFields adds the annotations that the pod's redirected references read.
func publishFields(pod *corev1.Pod, annotations map[string]string) {
	visitFields(&pod.Spec, func(field *corev1.ObjectFieldSelector) {
		if key := fieldAnnotation(field.FieldPath); strings.HasPrefix(key, keys.FieldPrefix) {
			annotations[key] = fieldValue(pod, field.FieldPath)
		}
	})
}

// fieldAnnotation returns nothing for a field that is the same on both sides.
func fieldAnnotation(path string) string {
	switch {
	case path == "metadata.namespace":
		return keys.Namespace
	case path == "metadata.uid":
		return keys.UID
	case path == "spec.serviceAccountName", strings.HasPrefix(path, "metadata.labels"), strings.HasPrefix(path, "metadata.annotations"):
		return keys.FieldPrefix + mapping.Digest(path)
	}
	return ""
}

func fieldValue(pod *corev1.Pod, path string) string {
	field, key, subscripted := strings.Cut(strings.TrimSuffix(path, "']"), "['")
	values := pod.Annotations
	switch field {
	case "spec.serviceAccountName":
		return pod.Spec.ServiceAccountName
	case "metadata.labels":
		values = pod.Labels
	}
	if subscripted {
		return values[key]
	}
	lines := make([]string, 0, len(values))
	for _, key := range slices.Sorted(maps.Keys(values)) {
		lines = append(lines, fmt.Sprintf("%s=%q", key, values[key]))
	}
	return strings.Join(lines, "\n")
}

func visitFields(spec *corev1.PodSpec, visit func(*corev1.ObjectFieldSelector)) {
	files := func(items []corev1.DownwardAPIVolumeFile) {
		for _, item := range items {
			if item.FieldRef != nil {
				visit(item.FieldRef)
			}
		}
	}
	for c := range podspec.Containers(spec) {
		for _, variable := range c.Env {
			if variable.ValueFrom != nil && variable.ValueFrom.FieldRef != nil {
				visit(variable.ValueFrom.FieldRef)
			}
		}
	}
	for _, volume := range spec.Volumes {
		if volume.DownwardAPI != nil {
			files(volume.DownwardAPI.Items)
		}
	}
	for source := range podspec.Projections(spec) {
		if source.DownwardAPI != nil {
			files(source.DownwardAPI.Items)
		}
	}
}
