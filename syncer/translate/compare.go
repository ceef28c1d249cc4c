package translate

import (
	"bytes"
	"encoding/json"
	"maps"

	"k8s.io/apimachinery/pkg/api/equality"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

// Hash returns a digest of an API value.
func Hash[V any](value V) string {
	data, err := json.Marshal(value)
	utilruntime.Must(err)
	return mapping.Digest(string(data))
}

// Version returns a digest of a value of a built-in type. It is several times as quick as Hash, but must not be stored.
func Version[M interface{ Marshal() ([]byte, error) }](value M) string {
	data, err := value.Marshal()
	utilruntime.Must(err)
	return mapping.Digest(string(data))
}

// WithFirstShard returns labels as they would be on the first shard. A digest of those does not change when a tenant
// moves to another shard, which would otherwise cost a second write to each object.
func WithFirstShard(labels map[string]string) map[string]string {
	if shard, ok := labels[keys.Shard]; ok && shard != names.FirstShard {
		labels = maps.Clone(labels)
		labels[keys.Shard] = names.FirstShard
	}
	return labels
}

// Same reports whether two values of a built-in type are semantically equal. When they are, it is several times as
// quick as reflection.
func Same[M interface{ Marshal() ([]byte, error) }](a, b M) bool {
	first, err := a.Marshal()
	second, other := b.Marshal()
	return err == nil && other == nil && bytes.Equal(first, second) || equality.Semantic.DeepEqual(a, b)
}
