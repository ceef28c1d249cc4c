package engine

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/utils/ptr"
)

// Target is what is known of another super cluster. A value is never changed, but replaced by SetTarget.
type Target struct {
	Name   string
	Labels map[string]string
	Routed bool
	// Trouble, fit for a tenant to read, is why it takes no pods though it may answer.
	NotReady string
	// Draining has its pods leave. DrainingSince is zero if that time is not known.
	Draining      bool
	DrainingSince time.Time
	// Link is nil while it does not answer. Lost is set once that, or a lack of current caches, has lasted for its grace period.
	Link *Link
	Lost bool
}

// Answers reports whether the last probe succeeded.
func (t *Target) Answers() bool { return t.Link != nil && !t.Link.Silent.Load() }

// Targets returns all that exist, in the order of their names.
func (e *Engine) Targets() []*Target { return ptr.Deref(e.targets.Load(), nil) }

// Target returns the one with that name, or nil.
func (e *Engine) Target(name string) *Target {
	for _, target := range e.Targets() {
		if target.Name == name {
			return target
		}
	}
	return nil
}

// SetTarget replaces what is known of a target, or with nil forgets it. Each tenant's branch there starts anew. All
// targets must be known before a tenant connects, or its pods there would look lost.
func (e *Engine) SetTarget(name string, now *Target) {
	e.branching.Lock()
	defer e.branching.Unlock()
	before, tenants := e.Target(name), e.Tenants()
	var concerned []*Session
	for _, t := range tenants {
		allows := func(target *Target) bool { return target != nil && t.Policy.AllowsTarget(name, target.Labels) }
		// Any tenant may still see its nodes and classes, if its profile gave it up while it was away.
		if t.prune(name); t.HasSynced() && (now == nil || allows(before) || allows(now) || e.Uses(t, name)) {
			concerned = append(concerned, t)
		}
	}
	all := slices.DeleteFunc(slices.Clone(e.Targets()), func(other *Target) bool { return other == before })
	if now != nil {
		all = append(all, now)
	}
	slices.SortFunc(all, func(a, b *Target) int { return cmp.Compare(a.Name, b.Name) })
	e.targets.Store(&all)
	if before != nil && before.Link != nil && (now == nil || now.Link != before.Link) {
		before.Link.stop()
	}
	if last := e.countedBy(name); now == nil {
		e.count(name, nil)
	} else if now.Lost && last != nil && last != now.Link {
		// Their replacements need the room, as do those of a lost node's pods.
		last.forget("Pod")
	}
	for _, t := range tenants {
		if t.HasSynced() {
			t.branchOut()
		}
	}
	for _, t := range concerned {
		t.refresh()
	}
}
