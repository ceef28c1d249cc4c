package pool

import (
	"slices"
	"time"
)

// unreadyTimeout is how long an unclaimed member may stay unready before it is replaced.
const unreadyTimeout = 15 * time.Minute

// plan is what brings a pool to its size.
type plan struct {
	// ready and starting are the members that stay.
	ready, starting []*member
	// discard are the members whose deletion has to begin, or to go on.
	discard []*member
	// create is how many new members are needed.
	create int
}

// planFor returns the plan for a pool's unclaimed members.
func planFor(members []*member, t template, size int, now time.Time) plan {
	var p plan
	// The youngest are the first to go when there are too many.
	slices.SortStableFunc(members, func(a, b *member) int { return a.cp.CreationTimestamp.Compare(b.cp.CreationTimestamp.Time) })
	for _, m := range members {
		switch {
		case deleting(&m.cluster) && !m.available():
			// Cluster API is deleting it.
		case m.claimable(t):
			p.ready = append(p.ready, m)
		case m.available() && m.current(t) && !m.ending() && !m.nameTaken && (m.paused() || now.Sub(m.lastTransition()) < unreadyTimeout):
			p.starting = append(p.starting, m)
		default:
			p.discard = append(p.discard, m)
		}
	}
	keep := func(members []*member, room int) []*member {
		room = min(room, len(members))
		p.discard = append(p.discard, members[room:]...)
		return members[:room]
	}
	p.ready = keep(p.ready, size)
	p.starting = keep(p.starting, size-len(p.ready))
	// Members that are slow to go hold new ones back, so that a template that keeps changing cannot fill the cluster.
	p.create = max(0, min(size-len(p.ready)-len(p.starting), 2*size-len(members)))
	return p
}

// hasWork reports whether carrying out the plan would write anything.
func (p plan) hasWork() bool {
	return p.create > 0 || len(p.discard) > 0 || slices.ContainsFunc(p.starting, func(m *member) bool { return !m.whole() })
}
