package service

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/cache"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/quota"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
)

// The super cluster makes the endpoints of a selector itself, so no write of the syncer's shows their cost. They are held to the
// quota in three ways: a selector that would exceed it is refused, the ledger admits no new pod while it is used up, and
// limitEndpoints catches what gets past both, such as pods that are relabelled.

const (
	// recountDelay gathers the changes of a burst into one count.
	recountDelay = 3 * time.Second
	// overdraft is how many times its quota a tenant may have before a Service that is in use loses its endpoints.
	overdraft = 2
)

// endpointsKey stands for all of a tenant's Services. No Service has an empty name.
var endpointsKey = resources.Services.Key("", "")

func recountEndpoints(s *engine.Session) {
	if _, bounded := s.Quota().QuotaFor(policy.ServiceEndpoints); bounded {
		s.EnqueueAfter(endpointsKey, recountDelay)
	}
}

// counted reports whether limitEndpoints may take a copy's endpoints. One from before the quota keeps them.
func counted(copied *corev1.Service) bool { return copied.Annotations[keys.EndpointsCounted] != "" }

// markCounted marks a copy that gets its first selector under the quota, or has the mark. Existing may be nil.
func markCounted(p policy.Policy, existing, want *corev1.Service) {
	_, bounded := p.QuotaFor(policy.ServiceEndpoints)
	if bounded && len(want.Spec.Selector) > 0 && (existing == nil || len(existing.Spec.Selector) == 0 || counted(existing)) {
		want.Annotations[keys.EndpointsCounted] = "true"
	}
}

// countOlder marks the copies from before the quota, once their tenant is not far over it.
func countOlder(ctx context.Context, s *engine.Session, copies []*corev1.Service) error {
	var failures []error
	for _, copied := range copies {
		if endpointCost(copied) > 0 && !counted(copied) {
			marked := copied.DeepCopy()
			marked.Annotations[keys.EndpointsCounted] = "true"
			_, err := resources.Services.In(s.Super).Patch(ctx, copied, marked)
			failures = append(failures, err)
		}
	}
	return errors.Join(failures...)
}

// checkEndpoints refuses a selector, or more ports, whose endpoints the quota has no room for. Existing may be nil.
func checkEndpoints(s *engine.Session, existing, want *corev1.Service) error {
	most, bounded := s.Quota().QuotaFor(policy.ServiceEndpoints)
	unchanged := existing != nil && maps.Equal(existing.Spec.Selector, want.Spec.Selector) && len(want.Spec.Ports) <= len(existing.Spec.Ports)
	if !bounded || unchanged || len(want.Spec.Selector) == 0 {
		return nil
	}
	counter, copies := newEndpointCounter(s), resources.Services.In(s.Super).OfTenant(s.ID)
	if counter.atMost(copies...)+counter.atMost(want) <= most.Value() {
		return nil
	}
	growth := counter.count(want)
	if existing != nil {
		growth -= counter.count(existing)
	}
	return quota.Check(s.Quota(), quota.Amounts{policy.ServiceEndpoints: counter.count(copies...)}, quota.Amounts{policy.ServiceEndpoints: growth})
}

// limitEndpoints has the largest Services select nothing while the tenant is far over its quota. Each is then refused,
// and gets its selector back when checkEndpoints finds room.
func limitEndpoints(ctx context.Context, s *engine.Session) error {
	most, bounded := s.Quota().QuotaFor(policy.ServiceEndpoints)
	counter, copies := newEndpointCounter(s), resources.Services.In(s.Super).OfTenant(s.ID)
	if !bounded {
		return nil
	}
	if counter.atMost(copies...)/overdraft <= most.Value() {
		return countOlder(ctx, s, copies)
	}
	costs, total := map[*corev1.Service]int64{}, int64(0)
	for _, copied := range copies {
		costs[copied] = counter.count(copied)
		total += costs[copied]
	}
	if total/overdraft <= most.Value() {
		return countOlder(ctx, s, copies)
	}
	copies = slices.DeleteFunc(copies, func(copied *corev1.Service) bool { return !counted(copied) })
	slices.SortFunc(copies, func(a, b *corev1.Service) int { return cmp.Compare(costs[b], costs[a]) })
	for _, copied := range copies {
		if total/overdraft <= most.Value() || costs[copied] == 0 {
			break
		}
		// With no selector at all, the super cluster would leave its slices as they are.
		cut := copied.DeepCopy()
		cut.Spec.Selector[keys.TooManyEndpoints] = "true"
		delete(cut.Annotations, keys.Hash)
		if _, err := resources.Services.In(s.Super).Patch(ctx, copied, cut); err != nil {
			return err
		}
		total -= costs[copied]
	}
	return nil
}

// endpointCounter works out what Services' copies cost once the pods that they select have addresses.
type endpointCounter struct {
	pods cache.Store[*corev1.Pod]
	// podLabels has those of the pods in each super namespace that has been read.
	podLabels map[string][]labels.Set
}

func newEndpointCounter(s *engine.Session) endpointCounter {
	return endpointCounter{pods: resources.Pods.In(s.Super), podLabels: map[string][]labels.Set{}}
}

// atMost is the cost if each selected every pod of its namespace. It decodes no pod.
func (c endpointCounter) atMost(copies ...*corev1.Service) (total int64) {
	for _, copied := range copies {
		total += endpointCost(copied) * int64(c.pods.Count(cache.NamespaceIndex, copied.Namespace))
	}
	return total
}

func (c endpointCounter) count(copies ...*corev1.Service) (total int64) {
	for _, copied := range copies {
		cost := endpointCost(copied)
		if cost == 0 {
			continue
		}
		selector := labels.SelectorFromValidatedSet(copied.Spec.Selector)
		for _, pod := range c.labelsIn(copied.Namespace) {
			if selector.Matches(pod) {
				total += cost
			}
		}
	}
	return total
}

func (c endpointCounter) labelsIn(namespace string) []labels.Set {
	all, read := c.podLabels[namespace]
	if read {
		return all
	}
	for _, pod := range c.pods.List(namespace) {
		if !podspec.Finished(pod) {
			all = append(all, pod.Labels)
		}
	}
	c.podLabels[namespace] = all
	return all
}

// endpointCost is the cost of each pod that a Service selects. The DNS Service, which is no copy, costs nothing.
func endpointCost(copied *corev1.Service) int64 {
	if _, isCopy := copied.Annotations[keys.UID]; !isCopy || len(copied.Spec.Selector) == 0 {
		return 0
	}
	return quota.EndpointCost(len(copied.Spec.Ports), Headless(&copied.Spec))
}
