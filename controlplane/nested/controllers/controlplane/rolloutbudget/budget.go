// Package rolloutbudget limits how many control planes restart at once after an upgrade of the provider.
package rolloutbudget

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
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/phase"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/scope"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/health"
)

// Reconciler takes and frees the slots of a Budget, and owns status.provider.
type Reconciler struct {
	phase.Clients
	Budget *Budget
}

// rolloutTimeout is how long a control plane that does not become ready keeps its slot.
const rolloutTimeout = 15 * time.Minute

// Budget bounds how many control planes move to a new build of the provider at once. The slots are stored in the
// statuses, and also held here because the cache of those lags.
type Budget struct {
	// Limit is the number of slots.
	Limit int

	mu      sync.Mutex
	holders map[client.ObjectKey]time.Time
	waiting sets.Set[client.ObjectKey]
}

// take reports whether the control plane has a slot. It calls recorded once, for the slots that the previous manager gave out.
func (b *Budget) take(key client.ObjectKey, now time.Time, recorded func() (map[client.ObjectKey]time.Time, error)) (ok bool, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.holders == nil {
		if b.holders, err = recorded(); err != nil {
			return false, err
		}
		b.waiting = sets.New[client.ObjectKey]()
	}
	maps.DeleteFunc(b.holders, func(_ client.ObjectKey, since time.Time) bool { return now.Sub(since) > rolloutTimeout })
	if _, held := b.holders[key]; !held && len(b.holders) >= b.Limit {
		b.waiting.Insert(key)
		return false, nil
	}
	b.holders[key] = now
	b.waiting.Delete(key)
	return true, nil
}

// release frees a slot, or ends the wait for one, and names a control plane that may take the slot.
func (b *Budget) release(key client.ObjectKey) (client.ObjectKey, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.waiting.Delete(key)
	if _, held := b.holders[key]; !held {
		return client.ObjectKey{}, false
	}
	delete(b.holders, key)
	return b.waiting.PopAny()
}

// Acquire moves a control plane to this build of the provider. A healthy one with no change pending first waits for a
// slot.
func (r Reconciler) Acquire(ctx context.Context, s *scope.Scope) error {
	status := &s.ControlPlane.Status.Provider
	if status.Build == r.Build {
		return nil
	}
	status.RollingSince = metav1.Time{}
	if atRest(s) {
		ok, err := r.Budget.take(s.Key(), s.Now, func() (map[client.ObjectKey]time.Time, error) { return r.recordedRollouts(ctx) })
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
	return r.SaveStatus(ctx, s)
}

// atRest reports whether the control plane is ready, and nobody has asked for a change.
func atRest(s *scope.Scope) bool {
	for _, k := range s.WantedKinds() {
		if c := s.Components[k.Name]; c == nil || !conditions.IsTrue(c, v1alpha1.ReadyCondition) {
			return false
		}
	}
	return s.Initialized() && s.ControlPlane.Status.ObservedGeneration == s.ControlPlane.Generation && !s.WantsSleep()
}

func (r Reconciler) recordedRollouts(ctx context.Context) (map[client.ObjectKey]time.Time, error) {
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

// Finish frees the slot once the control plane is ready again.
func (r Reconciler) Finish(ctx context.Context, s *scope.Scope) error {
	status := &s.ControlPlane.Status.Provider
	if !status.RollingSince.IsZero() {
		if (!s.Settled() || !s.ControlPlane.Status.Encryption.Readable) && !s.Stopped() {
			return nil
		}
		status.RollingSince = metav1.Time{}
		if err := r.SaveStatus(ctx, s); err != nil {
			return err
		}
	}
	r.Release(s.Key())
	return nil
}

// Release frees a control plane's slot, and enqueues one that waits.
func (r Reconciler) Release(key client.ObjectKey) {
	if next, ok := r.Budget.release(key); ok {
		r.Tasks.Enqueue(next)
	}
}
