package policy

import (
	"time"

	"k8s.io/utils/ptr"
)

const defaultDrainSeconds = 3600

// Grace returns as much of a grace period, in seconds, as the profile allows.
func (p Policy) Grace(asked int64) int64 {
	if limit, bounded := p.drainBound(p.Drain.GraceSeconds); bounded {
		return min(asked, int64(limit))
	}
	return asked
}

// DisruptionBudgetTimeout returns how long after a node is cordoned the tenant's budgets protect its pods there.
func (p Policy) DisruptionBudgetTimeout() (limit time.Duration, bounded bool) {
	seconds, bounded := p.drainBound(p.Drain.BudgetSeconds)
	return time.Duration(seconds) * time.Second, bounded
}

func (p Policy) drainBound(set *int32) (seconds int32, bounded bool) {
	return ptr.Deref(set, defaultDrainSeconds), set != nil || p.Confined()
}
