package pod

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/cache"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
)

const (
	tombstoneCount = 1024
	tombstoneTTL   = time.Minute
)

// tombstones keeps deleted copies for a moment, because the last state of each holds its containers' exit codes.
type tombstones struct{ recent *cache.LRUExpireCache }

// tombstoneKey identifies a copy by its original's UID.
type tombstoneKey struct{ tenant, cluster, uid string }

func newTombstones() tombstones { return tombstones{cache.NewLRUExpireCache(tombstoneCount)} }

func (ts tombstones) add(s *engine.Session, deleted *corev1.Pod) {
	ts.recent.Add(tombstoneKey{s.ID, s.Cluster().Name, deleted.Annotations[keys.UID]}, deleted, tombstoneTTL)
}

// lastCopy returns the copy of an original that was recently deleted in the session's cluster, or nil.
func (ts tombstones) lastCopy(s *engine.Session, original *corev1.Pod) *corev1.Pod {
	last, _ := ts.recent.Get(tombstoneKey{s.ID, s.Cluster().Name, string(original.UID)})
	pod, _ := last.(*corev1.Pod)
	return pod
}
