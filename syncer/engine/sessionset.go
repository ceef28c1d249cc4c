package engine

import (
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/utils/ptr"
)

// SessionSet holds one tenant's sessions: one in each cluster that has a link.
type SessionSet struct {
	tenant *Tenant
	// sessions has the home cluster's first.
	sessions atomic.Pointer[[]*Session]
	// pausing keeps an older probe's result from being applied after a newer one's.
	pausing sync.Mutex
}

// Home returns the session in the home cluster. It has synced before any other starts.
func (set *SessionSet) Home() *Session { return set.all()[0] }

// In returns the session in the cluster with that name. For a target, it returns nil until that session has synced.
func (set *SessionSet) In(cluster string) *Session {
	if s := set.find(cluster); s != nil && (cluster == Home || s.HasSynced()) {
		return s
	}
	return nil
}

// Synced returns the session in the home cluster, and then each other session that has synced.
func (set *SessionSet) Synced() []*Session {
	synced := []*Session{set.Home()}
	for _, s := range set.all()[1:] {
		if s.HasSynced() {
			synced = append(synced, s)
		}
	}
	return synced
}

// Lost reports whether a target's grace period has passed, and the tenant has no synced session there.
func (set *SessionSet) Lost(target string) bool {
	known := set.tenant.engine.clusters.Target(target)
	return known != nil && known.Lost && set.In(target) == nil
}

// Enqueue has a key reconciled in every session.
func (set *SessionSet) Enqueue(key Key) {
	for _, s := range set.all() {
		s.Enqueue(key)
	}
}

func (set *SessionSet) all() []*Session { return ptr.Deref(set.sessions.Load(), nil) }

func (set *SessionSet) find(cluster string) *Session {
	for _, s := range set.all() {
		if s.TargetName == cluster {
			return s
		}
	}
	return nil
}

// add makes a session known to the tenant, and then to its cluster's link.
func (set *SessionSet) add(s *Session) {
	set.sessions.Store(new(append(slices.Clone(set.all()), s)))
	s.link.sessions.add(s.ID, s)
}

// startMissing starts a session in each cluster that has a link and no session. The caller holds the engine's membership lock.
func (set *SessionSet) startMissing() {
	t := set.tenant
	for _, cluster := range t.engine.clusters.All() {
		if cluster.Link == nil || set.find(cluster.Name) != nil || t.ctx.Err() != nil {
			continue
		}
		s := newSession(t, cluster)
		set.add(s)
		go func() {
			if s.start() {
				set.pauseOrResume()
			}
		}()
	}
}

// stop ends the session in a target, if there is one. The caller holds the engine's membership lock.
func (set *SessionSet) stop(target string) {
	if s := set.find(target); s != nil {
		set.sessions.Store(new(slices.DeleteFunc(slices.Clone(set.all()), func(other *Session) bool { return other == s })))
		s.stop()
	}
}

// pauseOrResume lets the synced sessions work if the last probe of the tenant succeeded, and otherwise pauses them.
func (set *SessionSet) pauseOrResume() {
	set.pausing.Lock()
	defer set.pausing.Unlock()
	paused := set.tenant.health.probeFailed()
	for _, s := range set.Synced() {
		s.pause(paused)
	}
}

// longestQueue returns how many keys wait in the session that has the most.
func (set *SessionSet) longestQueue() (longest int) {
	for _, s := range set.Synced() {
		longest = max(longest, s.length())
	}
	return longest
}
