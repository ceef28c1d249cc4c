package engine

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

const (
	tombstoneCount = 1024
	tombstoneTTL   = time.Minute
	// originalCount is larger, as the events about a copy may wait for a whole burst.
	originalCount = 8192
)

// tombstones keeps the last state of deleted copies for a moment. A handler could not do that: handlers run after the
// cache has changed, so a reconcile could find neither the copy nor its tombstone.
type tombstones struct {
	recent *cache.LRUExpireCache
	// originals has the references to deleted copies' originals, by the copies' own UIDs.
	originals *cache.LRUExpireCache
}

// tombstoneKey identifies a copy by its original's UID, or by its own.
type tombstoneKey struct{ tenant, cluster, kind, uid string }

func newTombstones() tombstones {
	return tombstones{cache.NewLRUExpireCache(tombstoneCount), cache.NewLRUExpireCache(originalCount)}
}

// add ignores the copies of tenants that have no session in the cluster, such as those of other shards in a target.
func (ts tombstones) add(l *Link, r *resource, deleted client.Object) {
	s := l.sessions.get(deleted.GetLabels()[keys.Tenant])
	if s == nil {
		return
	}
	ts.recent.Add(tombstoneKey{s.ID, s.TargetName, r.Kind, deleted.GetAnnotations()[keys.UID]}, deleted, tombstoneTTL)
	if original, ok := s.identifyOriginal(deleted); ok {
		ts.originals.Add(tombstoneKey{s.ID, s.TargetName, r.Kind, string(deleted.GetUID())}, original, tombstoneTTL)
	}
}

// originalID identifies one of the tenant's objects, of a kind that is known.
type originalID struct {
	namespace, name string
	uid             types.UID
}

func (s *Session) identifyOriginal(copied client.Object) (originalID, bool) {
	namespace, name, ok := s.Original(copied)
	return originalID{namespace, name, types.UID(copied.GetAnnotations()[keys.UID])}, ok
}

// originalOf returns the original of a copy that was recently deleted in the session's cluster.
func (ts tombstones) originalOf(s *Session, kind string, copied types.UID) (originalID, bool) {
	found, _ := ts.originals.Get(tombstoneKey{s.ID, s.TargetName, kind, string(copied)})
	original, ok := found.(originalID)
	return original, ok
}

// LastCopy returns the copy of an original that was recently deleted in the session's cluster, or nil. The resource must
// have KeepTombstones.
func (r Resource[T]) LastCopy(s *Session, original T) T {
	last, _ := s.link.tombstones.recent.Get(tombstoneKey{s.ID, s.TargetName, r.Kind, string(original.GetUID())})
	copied, _ := last.(T)
	return copied
}
