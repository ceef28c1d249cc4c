package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	probeTimeout = 10 * time.Second
	// A tenant that does not answer is asked more often, as it is most likely starting.
	healthyProbePeriod   = 10 * time.Second
	unhealthyProbePeriod = 500 * time.Millisecond
)

// ErrUnreachable is wrapped by the Health of a tenant whose API server does not answer.
var ErrUnreachable = errors.New("the API server does not answer")

// ErrStarting is wrapped by the Health of a tenant whose session has yet to see everything once.
var ErrStarting = errors.New("reading the tenant's objects")

// Health returns why the tenant's pods cannot run, or nil.
func (t *Session) Health() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := cmp.Or(t.ended, t.unreachable); err != nil {
		return err
	}
	if len(t.unreadable) > 0 {
		return t.unreadable[slices.Min(slices.Collect(maps.Keys(t.unreadable)))]
	}
	if !t.warm.Load() {
		if what := t.awaited.Load(); what != nil {
			return fmt.Errorf("%w: %s", ErrStarting, *what)
		}
		return ErrStarting
	}
	for _, key := range slices.SortedFunc(maps.Keys(t.required), byName) {
		if err := t.required[key]; err != nil {
			return fmt.Errorf("%s: %w", strings.TrimSpace(key.Controller+" "+key.Name), err)
		}
	}
	return nil
}

// SyncErrors returns the last error of each Reported key that has one. It is ErrStarting before the first reconcile.
func (t *Session) SyncErrors() []error {
	t.mu.Lock()
	defer t.mu.Unlock()
	var troubles []error
	for _, key := range slices.SortedFunc(maps.Keys(t.reported), byName) {
		if err := t.reported[key]; err != nil {
			troubles = append(troubles, fmt.Errorf("%s: %w", key.Name, err))
		}
	}
	return troubles
}

// SetBreach records why the profile would now refuse something that runs, or with nil that it would not.
func (t *Session) SetBreach(key Key, why error) {
	t.mu.Lock()
	before := len(t.breaches)
	if t.breaches[key] = why; why == nil {
		delete(t.breaches, key)
	}
	changed := len(t.breaches) != before
	t.mu.Unlock()
	if changed {
		t.changed()
	}
}

// Violations returns what SetBreach has recorded, in the order of the keys.
func (t *Session) Violations() (all []error) {
	for _, session := range t.Everywhere() {
		session.mu.Lock()
		for _, key := range slices.SortedFunc(maps.Keys(session.breaches), byName) {
			all = append(all, fmt.Errorf("%s/%s: %w", key.Namespace, key.Name, session.breaches[key]))
		}
		session.mu.Unlock()
	}
	return all
}

func byName(a, b Key) int {
	return cmp.Or(cmp.Compare(a.Controller, b.Controller), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

// HasSynced reports whether the caches may be read.
func (t *Session) HasSynced() bool { return t.warm.Load() }

// run lets the tenant's work flow while its API server answers. Meanwhile the caches stand still, and nothing is
// concluded from them.
func (t *Session) run(watches []Watch, late []Controller) {
	// Watches that start against a silent server would back off for up to half a minute.
	if wait.PollUntilContextCancel(t.ctx, unhealthyProbePeriod, true, func(context.Context) (bool, error) {
		return t.probe(), nil
	}) != nil {
		return
	}
	if err := t.fill(watches); err != nil {
		t.setUnreachable(err)
		return
	}
	t.changed()
	t.attachLate(late)
	t.engine.branching.Lock()
	t.branchOut()
	t.engine.branching.Unlock()
	for healthy := true; ; healthy = t.probe() {
		// Keys outlast their objects, so a tenant that comes and goes faster than it is served piles them up.
		if most := 2 * int(t.meter.limits.Objects); t.flow() > most {
			t.end(fmt.Errorf("%w: over %d changes wait (twice limits.objects)", ErrOverLimit, most))
		}
		period := healthyProbePeriod
		if !healthy {
			period = unhealthyProbePeriod
		}
		select {
		case <-t.ctx.Done():
			return
		case <-time.After(period):
		}
	}
}

func (t *Session) attachLate(kinds []Controller) {
	for _, kind := range kinds {
		go func() {
			if err := t.attach(t.ctx, kind); err != nil && t.ctx.Err() == nil {
				t.home.end(err)
			}
		}()
	}
}

func (t *Session) probe() bool {
	// Unlike /readyz, this needs our credentials to be good, and etcd to answer.
	err := t.Verify(t.ctx)
	t.setUnreachable(err)
	return err == nil
}

func (t *Session) setUnreachable(err error) {
	t.mu.Lock()
	// The words of a network error change with every try.
	flipped := !errors.Is(err, t.unreachable) && (!errors.Is(err, ErrUnreachable) || !errors.Is(t.unreachable, ErrUnreachable))
	t.unreachable = err
	t.mu.Unlock()
	if flipped {
		t.changed()
	}
}

func (t *Session) setUnreadable(r resource, err error) {
	t.mu.Lock()
	name := r.GroupResource().String()
	_, before := t.unreadable[name]
	if err == nil {
		delete(t.unreadable, name)
	} else if !before {
		t.unreadable[name] = err
	}
	t.mu.Unlock()
	if before != (err != nil) {
		t.changed()
	}
}

func (t *Session) record(outcomes map[Key]error, key Key, err error) {
	t.mu.Lock()
	before, tracked := outcomes[key]
	// A lost race says nothing of the tenant's health.
	changed := tracked && !raced(err) && fmt.Sprint(before) != fmt.Sprint(err)
	if changed {
		outcomes[key] = err
	}
	t.mu.Unlock()
	if changed {
		t.changed()
	}
}
