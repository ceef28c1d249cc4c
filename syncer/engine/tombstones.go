package engine

import (
	"time"

	"k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

const (
	tombstoneCount = 1024
	tombstoneTTL   = time.Minute
)

// tombstones keeps the last state of deleted copies for a moment. A handler could not do that: handlers run after the
// cache has changed, so a reconcile could find neither the copy nor its tombstone.
type tombstones struct{ recent *cache.LRUExpireCache }

// tombstoneKey identifies a copy by its original's UID.
type tombstoneKey struct{ tenant, cluster, kind, uid string }

func newTombstones() tombstones { return tombstones{cache.NewLRUExpireCache(tombstoneCount)} }

// add ignores the copies of tenants that have no session in the cluster, such as those of other shards in a target.
func (ts tombstones) add(l *Link, r *resource, deleted client.Object) {
	if s := l.sessions.get(deleted.GetLabels()[keys.Tenant]); s != nil {
		ts.recent.Add(tombstoneKey{s.ID, s.TargetName, r.Kind, deleted.GetAnnotations()[keys.UID]}, deleted, tombstoneTTL)
	}
}

// LastCopy returns the copy of an original that was recently deleted in the session's cluster, or nil. The resource must
// have KeepTombstones.
func (r Resource[T]) LastCopy(s *Session, original T) T {
	last, _ := s.link.tombstones.recent.Get(tombstoneKey{s.ID, s.TargetName, r.Kind, string(original.GetUID())})
	copied, _ := last.(T)
	return copied
}
