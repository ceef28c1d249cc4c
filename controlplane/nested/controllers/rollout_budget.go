package controllers

import (
	"context"
	"maps"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/cluster-api/util/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/health"
)

// rolloutTimeout is how long a control plane that does not come back holds up the others.
const rolloutTimeout = 15 * time.Minute

// rolloutBudget bounds how many control planes move to a new build of the provider at once. The statuses are the record, and
// this is ahead of the cache of them.
type rolloutBudget struct {
	limit int

	mu      sync.Mutex
	holders map[client.ObjectKey]time.Time
	waiting sets.Set[client.ObjectKey]
}

// take reports whether it is the control plane's turn. Recorded is asked once, for the turns of the last manager.
func (t *rolloutBudget) take(key client.ObjectKey, now time.Time, recorded func() (map[client.ObjectKey]time.Time, error)) (ok bool, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.holders == nil {
		if t.holders, err = recorded(); err != nil {
			return false, err
		}
		t.waiting = sets.New[client.ObjectKey]()
	}
	maps.DeleteFunc(t.holders, func(_ client.ObjectKey, since time.Time) bool { return now.Sub(since) > rolloutTimeout })
	if _, held := t.holders[key]; !held && len(t.holders) >= t.limit {
		t.waiting.Insert(key)
		return false, nil
	}
	t.holders[key] = now
	t.waiting.Delete(key)
	return true, nil
}

// release ends a turn, or the wait for one, and names a control plane that may take it.
func (t *rolloutBudget) release(key client.ObjectKey) (client.ObjectKey, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.waiting.Delete(key)
	if _, held := t.holders[key]; !held {
		return client.ObjectKey{}, false
	}
	delete(t.holders, key)
	return t.waiting.PopAny()
}

// acquireRolloutSlot keeps a new provider from a control plane that works and that nobody has asked anything of, until few enough
// others are rolling.
func (r *controlPlaneReconciler) acquireRolloutSlot(ctx context.Context, s *scope) error {
	status := &s.cp.Status.Provider
	if status.Build == r.Build {
		return nil
	}
	status.RollingSince = metav1.Time{}
	if s.atRest() {
		ok, err := r.budget.take(s.key(), s.Now, func() (map[client.ObjectKey]time.Time, error) { return r.recordedRollouts(ctx) })
		if err != nil {
			return err
		}
		if !ok {
			s.RecheckAfter(time.Minute)
			return health.Wait(v1alpha1.WaitingForTurnReason, "Other control planes are moving to the new provider first")
		}
		status.RollingSince = s.Timestamp()
	}
	status.Build = r.Build
	return r.saveStatus(ctx, s)
}

func (s *scope) atRest() bool {
	for _, k := range s.wantedKinds() {
		if c := s.components[k.Name]; c == nil || !conditions.IsTrue(c, v1alpha1.ReadyCondition) {
			return false
		}
	}
	return s.initialized() && s.cp.Status.ObservedGeneration == s.cp.Generation && !s.wantsSleep()
}

func (r *controlPlaneReconciler) recordedRollouts(ctx context.Context) (map[client.ObjectKey]time.Time, error) {
	all, holders := &v1alpha1.NestedControlPlaneList{}, map[client.ObjectKey]time.Time{}
	if err := r.Client.List(ctx, all); err != nil {
		return nil, err
	}
	for i, cp := range all.Items {
		if since := cp.Status.Provider.RollingSince; !since.IsZero() {
			holders[client.ObjectKeyFromObject(&all.Items[i])] = since.Time
		}
	}
	return holders, nil
}

// finishRollout lets the next control plane roll.
func (r *controlPlaneReconciler) finishRollout(ctx context.Context, s *scope) error {
	status := &s.cp.Status.Provider
	if !status.RollingSince.IsZero() {
		if (!s.inEffect() || !s.cp.Status.Encryption.Readable) && !s.stopped() {
			return nil
		}
		status.RollingSince = metav1.Time{}
		if err := r.saveStatus(ctx, s); err != nil {
			return err
		}
	}
	r.releaseRolloutSlot(s.key())
	return nil
}

func (r *controlPlaneReconciler) releaseRolloutSlot(key client.ObjectKey) {
	if next, ok := r.budget.release(key); ok {
		r.controlPlaneTasks.Enqueue(next)
	}
}
