package translate

import (
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

// RecordKeys notes on an object which labels and annotations it has from the syncer. Keys under the
// provider's prefix need no note.
func RecordKeys(obj metav1.Object) {
	annotations := maps.Clone(obj.GetAnnotations())
	if annotations == nil {
		annotations = map[string]string{}
	}
	for record, values := range map[string]map[string]string{keys.Labels: obj.GetLabels(), keys.Annotations: obj.GetAnnotations()} {
		if foreign := slices.DeleteFunc(slices.Sorted(maps.Keys(values)), hasOwnPrefix); len(foreign) > 0 {
			annotations[record] = strings.Join(foreign, ",")
		}
	}
	obj.SetAnnotations(annotations)
}

// MergeMetadata gives existing the labels and annotations of want, which has been through RecordKeys. It removes those
// that the syncer set earlier and no longer wants, and keeps those that others added.
func MergeMetadata(existing, want metav1.Object) {
	record := existing.GetAnnotations()
	existing.SetLabels(merge(existing.GetLabels(), want.GetLabels(), record[keys.Labels]))
	existing.SetAnnotations(merge(record, want.GetAnnotations(), record[keys.Annotations]))
}

func merge(existing, want map[string]string, sent string) map[string]string {
	merged := make(map[string]string, len(existing))
	for key, value := range existing {
		if !hasOwnPrefix(key) {
			merged[key] = value
		}
	}
	for key := range strings.SplitSeq(sent, ",") {
		delete(merged, key)
	}
	maps.Copy(merged, want)
	return merged
}

func hasOwnPrefix(key string) bool { return strings.HasPrefix(key, keys.Prefix) }
