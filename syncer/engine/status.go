package engine

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

// Status is what a tenant reports of itself, for its NestedCluster. Each method returns the state of that moment.
type Status struct{ t *Tenant }

// Status returns the tenant's status.
func (t *Tenant) Status() Status { return Status{t} }

// Health returns why the tenant's pods cannot run, or nil.
func (s Status) Health() error {
	if err := s.t.health.err(); err != nil {
		return err
	}
	home := s.t.sessions.Home()
	if err := home.startup.err(); err != nil {
		return err
	}
	for key, err := range home.required.failed() {
		return fmt.Errorf("%s: %w", strings.TrimSpace(key.Controller+" "+key.Name), err)
	}
	return nil
}

// SyncErrors returns the last error of each [Controller.Reported] key that has one. Before a key's first reconcile, its
// error is ErrStarting.
func (s Status) SyncErrors() (all []error) {
	for key, err := range s.t.sessions.Home().reported.failed() {
		all = append(all, fmt.Errorf("%s: %w", key.Name, err))
	}
	return all
}

// Violations returns what [Session.SetViolation] has recorded in any cluster.
func (s Status) Violations() (all []error) {
	for _, session := range s.t.sessions.Synced() {
		for key, err := range session.violations.failed() {
			all = append(all, fmt.Errorf("%s/%s: %w", key.Namespace, key.Name, err))
		}
	}
	return all
}

// OverQuota returns the refusal of one of the keys that wait for quota, or nil. Of several it is always the same one.
func (s Status) OverQuota() (first error) {
	for _, session := range s.t.sessions.Synced() {
		for _, refusal := range session.failures.quotaRefusals() {
			if first == nil || refusal.Error() < first.Error() {
				first = refusal
			}
		}
	}
	return first
}

// Used returns what the tenant has of the resources that its quota bounds.
func (s Status) Used() corev1.ResourceList {
	return s.t.engine.clusters.usage.ledger.Used(s.t.ID).Shown(*s.t.quota.Load())
}

// Slowed names the rate limits that have lately held the tenant back.
func (s Status) Slowed() []string { return s.t.meter.Slowed() }

// SeenIdentity returns the identity of the cluster that last answered. A tenant whose Settings have no identity is not
// synced: the engine only finds this out.
func (s Status) SeenIdentity() types.UID { return ptr.Deref(s.t.identity.seen.Load(), "") }

// Revision returns the latest etcd revision that the tenant is known to have reached.
func (s Status) Revision() int64 { return s.t.identity.revision.Load() }

// DataRevision returns a revision since which the tenant has had all its present objects of the resources that hold data.
func (s Status) DataRevision() int64 { return s.t.identity.dataRevision.Load() }
