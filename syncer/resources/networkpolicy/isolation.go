package networkpolicy

import (
	"context"
	"fmt"
	"net/netip"
	"slices"

	"go4.org/netipx"
	corev1 "k8s.io/api/core/v1"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/netpol"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
)

// IsolationKey is to be enqueued when the Finding of a probe may have changed.
var IsolationKey = engine.Key{Controller: "Isolation"}

// Finding is what a probe has learnt of one cluster.
type Finding struct {
	// Reason is EnforcedReason, NotEnforcedReason or NotProbedReason.
	Reason string
	// Pods are the addresses of some pods there.
	Pods []netip.Addr
}

// Judge returns the reason and the message of an isolated tenant's NetworkIsolated condition. Outside are the addresses
// that count as the internet for it, and own those of any further pods. Its pods may start only under EnforcedReason.
func (f Finding) Judge(p policy.Policy, outside *netipx.IPSet, own ...netip.Addr) (reason, message string) {
	optOut := fmt.Sprintf("or set network.isolated: false in the TenantProfile %q to run without isolation", p.Profile)
	switch f.Reason {
	case infrav1.NotEnforcedReason:
		return f.Reason, "The cluster does not enforce NetworkPolicies, so no new pod starts. Use a CNI that enforces them, " + optOut
	case infrav1.NotProbedReason:
		return f.Reason, "No pod starts until a probe shows that the cluster enforces NetworkPolicies. See that the vn-agent runs and the syncer can dial it, " + optOut
	}
	pods := slices.Concat(own, f.Pods)
	if i := slices.IndexFunc(pods, outside.Contains); i >= 0 {
		return infrav1.PublicPodRangeReason, fmt.Sprintf("A pod has the public address %s, so other tenants' pods would count as the internet and no new "+
			"pod starts. Add the pods' ranges to network.internalRanges, %s", pods[i], optOut)
	}
	return infrav1.EnforcedReason, ""
}

// Stray returns the least address of the tenant's pods that counts as the internet, or none.
func Stray(s *engine.Session, outside *netipx.IPSet) (least []netip.Addr) {
	for _, pod := range resources.PublicPods(s) {
		for _, address := range resources.HeldAddresses(pod) {
			if outside.Contains(address) && (least == nil || address.Less(least[0])) {
				least = []netip.Addr{address}
			}
		}
	}
	return least
}

// CheckIsolation returns why nothing that runs a pod may start in the session's cluster, or nil. It calls no server once
// the boundary is known.
func CheckIsolation(ctx context.Context, s *engine.Session) error {
	if !s.Policy.Isolated() {
		return nil
	}
	return s.Sync(ctx, IsolationKey)
}

func (iso *isolator) enforcementController() engine.Controller {
	return engine.Controller{
		Name:  IsolationKey.Controller,
		Reads: []engine.CacheRef{resources.Pods.TenantCache()},
		Watches: []engine.Watch{
			resources.Pods.WatchSuper(func(s *engine.Session, c engine.Change[*corev1.Pod]) {
				counts := netpol.Public
				if b := iso.current.Load(); b != nil {
					counts = b.outside.Contains
				}
				if slices.ContainsFunc(resources.HeldAddresses(c.Old), counts) != slices.ContainsFunc(resources.HeldAddresses(c.Now), counts) {
					iso.recheckExposed(s)
				}
			}),
		},
		Reconcile: func(ctx context.Context, s *engine.Session, _ engine.Key) error {
			b, err := iso.boundary(ctx, s)
			if b == nil {
				return err
			}
			err = iso.checkEnforcement(s, b)
			if wasBlocked := iso.blocked.Swap(err != nil); wasBlocked && err == nil {
				resources.Pods.EnqueueAll(s, "")
				s.EnqueueWaiting("")
			}
			return err
		},
	}
}

func (iso *isolator) recheckExposed(s *engine.Session) {
	iso.exposedKnown.Store(false)
	s.Enqueue(IsolationKey)
}

func (iso *isolator) checkEnforcement(s *engine.Session, b *boundary) error {
	if !iso.exposedKnown.Swap(true) {
		iso.exposed = Stray(s, b.outside)
	}
	return iso.Cluster.CheckEnforcement(s, b.outside, iso.exposed)
}
