package engine

import (
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/quota"
)

// usage is what each tenant has in all clusters together.
//
// Each cluster is counted by one link: the last whose caches have synced. That link's objects still count after it has
// stopped, or a tenant could pass its quota whenever a target gets a new token.
type usage struct {
	ledger quota.Ledger

	mu      sync.RWMutex
	counted map[string]*Link
}

// linkOf returns the link that counts a cluster, or nil.
func (u *usage) linkOf(cluster string) *Link {
	u.mu.RLock()
	defer u.mu.RUnlock()
	return u.counted[cluster]
}

// countBy has a link count a cluster in place of the last one. With nil, the cluster no longer counts. The caller holds
// the engine's membership lock.
func (u *usage) countBy(cluster string, link *Link) {
	before := u.linkOf(cluster)
	if link == before {
		return
	}
	if link != nil {
		link.usage.commit()
	}
	u.setLink(cluster, link)
	if before != nil {
		before.release(func(*resource) bool { return true })
	}
}

func (u *usage) setLink(cluster string, link *Link) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if link == nil {
		delete(u.counted, cluster)
		return
	}
	if u.counted == nil {
		u.counted = map[string]*Link{}
	}
	u.counted[cluster] = link
}

func (u *usage) forLink() *linkUsage { return &linkUsage{ledger: &u.ledger, pending: &quota.Ledger{}} }

// linkUsage is one link's part of the usage. Until that link counts its cluster, the link's totals are kept apart, or
// each object would count twice.
type linkUsage struct {
	ledger *quota.Ledger

	mu      sync.Mutex
	pending *quota.Ledger
}

// observe counts a change, and reports whether that freed quota.
func (u *linkUsage) observe(of schema.GroupResource, old, now client.Object) (freed bool) {
	u.mu.Lock()
	if u.pending != nil {
		defer u.mu.Unlock()
		u.pending.Observe(of, old, now)
		return false
	}
	u.mu.Unlock()
	return u.ledger.Observe(of, old, now)
}

// commit adds the link's totals to the ledger, where its later changes go too.
func (u *linkUsage) commit() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.ledger.Add(u.pending)
	u.pending = nil
}
