// Package shardlease names the Lease of each shard of the syncer, and says whether the shard has a leader. The syncer
// holds these Leases, and the manager reads them to assign new tenants.
package shardlease

import (
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/utils/ptr"
)

// GracePeriod allows for clock skew between two machines, and for the time that a standby needs to take over.
const GracePeriod = time.Minute

// Name returns the name of a shard's Lease, which is in the provider's namespace.
func Name(shard string) string { return "nested-syncer-" + shard }

// Held reports whether a shard has a leader, or had one so recently that the leader may come back.
func Held(lease *coordinationv1.Lease) bool {
	spec := lease.Spec
	duration := time.Duration(ptr.Deref(spec.LeaseDurationSeconds, 0)) * time.Second
	return ptr.Deref(spec.HolderIdentity, "") != "" && spec.RenewTime != nil && time.Since(spec.RenewTime.Time) < duration+GracePeriod
}
