package reconciler

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// maxRecheck is the longest time between two reconciles of a control plane. No event says that a certificate is due.
const maxRecheck = time.Hour

// Timer holds the time of one reconcile, and collects the earliest time at which the next is due.
type Timer struct {
	Now  time.Time
	next time.Time
}

// NewTimer returns the Timer of a reconcile that starts now.
func NewTimer(now time.Time) Timer { return Timer{Now: now, next: now.Add(maxRecheck)} }

// Timestamp returns the present time as a status stores it.
func (t *Timer) Timestamp() metav1.Time { return metav1.NewTime(t.Now).Rfc3339Copy() }

// RecheckAt asks for a reconcile no later than a time, if that is in the future.
func (t *Timer) RecheckAt(at time.Time) {
	if at.After(t.Now) && at.Before(t.next) {
		t.next = at
	}
}

// RecheckAfter asks for a reconcile within a duration.
func (t *Timer) RecheckAfter(d time.Duration) { t.RecheckAt(t.Now.Add(d)) }

// Delay returns the time until the next reconcile.
func (t *Timer) Delay() time.Duration { return t.next.Sub(t.Now) }

// Latest returns the later of two times.
func Latest(a, b metav1.Time) metav1.Time {
	if a.After(b.Time) {
		return a
	}
	return b
}
