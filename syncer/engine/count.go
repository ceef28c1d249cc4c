package engine

import "sigs.k8s.io/controller-runtime/pkg/client"

// Quota counts a target by one link: the last whose caches were full. That one counts on after it has stopped, or each
// new token would be a way past a quota. The next keeps a draft until it takes over, or all would count twice.

// Counted reports whether the tenant's totals have what is in a target, or what was last seen there.
func (t *Session) Counted(target string) bool { return t.home.engine.countedBy(target) != nil }

func (e *Engine) countedBy(target string) *Link {
	e.mu.RLock()
	defer e.mu.RUnlock()
	return e.counted[target]
}

// book counts a change below, and reports whether that made room.
func (e *Engine) book(r resource, old, now client.Object) (freed bool) {
	if e.isTarget {
		e.drafting.Lock()
		defer e.drafting.Unlock()
		if e.draft != nil {
			e.draft.Observe(r.GroupResource(), old, now)
			return false
		}
	}
	return e.ledger.Observe(r.GroupResource(), old, now)
}

// count has a link, or none, take over. The caller holds the branching lock.
func (e *Engine) count(target string, link *Link) {
	before := e.countedBy(target)
	if link == before {
		return
	}
	if link != nil {
		link.engine.drafting.Lock()
		e.ledger.Add(link.engine.draft)
		link.engine.draft = nil
		link.engine.drafting.Unlock()
	}
	e.mu.Lock()
	if e.counted[target] = link; link == nil {
		delete(e.counted, target)
	}
	e.mu.Unlock()
	if before != nil {
		before.forget("")
	}
}

// forget takes a stopped link's objects of one kind, or with "" of all, out of the tenants' totals.
func (l *Link) forget(kind string) {
	for _, s := range l.stores() {
		if kind == "" || kind == s.kind {
			for _, r := range s.table.all() {
				s.count(s.table.set(r.name, nil))
			}
		}
	}
}
