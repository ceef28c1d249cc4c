package engine

// SetTarget replaces what is known of a target, or with nil forgets it. The tenants' sessions there restart, unless only
// the labels have changed. All targets must be known before a tenant connects, or its pods there would look lost.
func (e *Engine) SetTarget(name string, now *Cluster) {
	e.membership.Lock()
	defer e.membership.Unlock()
	before, tenants := e.clusters.Target(name), e.Tenants()
	if before.equalButForLabels(now) {
		e.relabelTarget(before, now, tenants)
		return
	}
	for _, t := range tenants {
		t.sessions.stop(name)
	}
	affected := affectedBy(name, before, now, tenants)
	e.clusters.set(name, now)
	e.retireLink(name, before, now)
	for _, t := range tenants {
		if t.HasSynced() {
			t.sessions.startMissing()
		}
	}
	for _, t := range affected {
		t.sessions.Home().resync()
	}
}

// relabelTarget gives running sessions a target's new labels, which decide whether their profiles allow it.
func (e *Engine) relabelTarget(before, now *Cluster, tenants []*Tenant) {
	affected := affectedBy(now.Name, before, now, tenants)
	e.clusters.set(now.Name, now)
	for _, t := range tenants {
		if s := t.sessions.find(now.Name); s != nil {
			s.cluster.Store(now)
		}
	}
	for _, t := range affected {
		t.sessions.Home().resync()
		if s := t.sessions.find(now.Name); s != nil {
			s.enqueueFailed()
			s.resync()
		}
	}
}

// affectedBy returns the tenants whose objects must be looked at again after a change to a target. Before or now may be nil.
func affectedBy(name string, before, now *Cluster, tenants []*Tenant) (affected []*Tenant) {
	for _, t := range tenants {
		allowed := func(c *Cluster) bool { return c != nil && c.AllowedBy(t.Policy) }
		home := t.sessions.Home()
		// A deletion affects all: a tenant still has views of a target that its profile gave up while the target did not answer.
		if home.HasSynced() && (now == nil || allowed(before) || allowed(now) || home.Controllers.haveObjectsIn(name)) {
			affected = append(affected, t)
		}
	}
	return affected
}

// retireLink stops a link that a target no longer has, and releases the quota of what is gone with the target.
func (e *Engine) retireLink(name string, before, now *Cluster) {
	if before != nil && before.Link != nil && (now == nil || now.Link != before.Link) {
		before.Link.stop()
	}
	switch counted := e.clusters.usage.linkOf(name); {
	case now == nil:
		e.clusters.usage.countBy(name, nil)
	case now.Lost && counted != nil && counted != now.Link:
		counted.release(func(r *resource) bool { return r.quota.ReleasedWhenLost })
	}
}
