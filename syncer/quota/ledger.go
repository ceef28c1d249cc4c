package quota

import (
	"maps"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
)

// holdTTL is how long room is kept for a write that the watch does not report.
const holdTTL = 30 * time.Second

// Ledger has each tenant's total. It is made from what the caches report, and so survives no restart and needs to survive none.
type Ledger struct {
	mu       sync.Mutex
	accounts map[string]*account
}

type account struct {
	used Amounts
	// held is the room kept for writes that are yet to be observed.
	held map[item]hold
}

type item struct {
	groupResource schema.GroupResource
	name          client.ObjectKey
}

type hold struct {
	growth Amounts
	// read is the resource version from which the write was made.
	read  string
	until time.Time
}

func (l *Ledger) account(tenant string) *account {
	if l.accounts[tenant] == nil {
		if l.accounts == nil {
			l.accounts = map[string]*account{}
		}
		l.accounts[tenant] = &account{used: Amounts{}, held: map[item]hold{}}
	}
	return l.accounts[tenant]
}

// Observe counts an object's change, and reports whether that made room. Old or now may be nil.
func (l *Ledger) Observe(groupResource schema.GroupResource, old, now client.Object) (freed bool) {
	before, after := Cost(groupResource, old), Cost(groupResource, now)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.book(groupResource, now, after, 1)
	l.book(groupResource, old, before, -1)
	for name, amount := range before {
		freed = freed || name != Bytes && after[name] < amount
	}
	return freed
}

func (l *Ledger) book(groupResource schema.GroupResource, obj client.Object, cost Amounts, sign int64) {
	if obj == nil || obj.GetLabels()[keys.Tenant] == "" {
		return
	}
	tenant := obj.GetLabels()[keys.Tenant]
	a, key := l.account(tenant), item{groupResource, client.ObjectKeyFromObject(obj)}
	a.used.add(cost, sign)
	if h, ok := a.held[key]; ok && sign > 0 && h.read != obj.GetResourceVersion() {
		delete(a.held, key)
	}
	if len(a.used) == 0 {
		delete(l.accounts, tenant)
	}
}

// Add adds the totals of another ledger, which is no longer in use.
func (l *Ledger) Add(other *Ledger) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for tenant, a := range other.accounts {
		l.account(tenant).used.add(a.used, 1)
	}
}

// Admit keeps room for a write that is made at a time, or refuses it. Old is nil for a new object. Call cancel if the write
// fails.
func (l *Ledger) Admit(at time.Time, p policy.Policy, groupResource schema.GroupResource, old, now client.Object) (cancel func(), err error) {
	h, key := hold{growth: Growth(groupResource, old, now), until: at.Add(holdTTL)}, item{groupResource, client.ObjectKeyFromObject(now)}
	maps.DeleteFunc(h.growth, func(name corev1.ResourceName, amount int64) bool {
		_, bounded := p.QuotaFor(name)
		return !bounded || amount <= 0
	})
	if len(h.growth) == 0 || essential(now) {
		return func() {}, nil
	}
	if old != nil {
		h.read = old.GetResourceVersion()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	a := l.account(now.GetLabels()[keys.Tenant])
	maps.DeleteFunc(a.held, func(other item, h hold) bool { return other == key || at.After(h.until) })
	used := maps.Clone(a.used)
	for _, other := range a.held {
		used.add(other.growth, 1)
	}
	if err := Check(p, used, h.growth); err != nil {
		return nil, err
	}
	// A pod's endpoints are made later, by the super cluster, where they cannot be refused.
	if _, isPod := now.(*corev1.Pod); isPod && old == nil {
		if err := Check(p, used, Amounts{policy.ServiceEndpoints: 1}); err != nil {
			return nil, err
		}
	}
	a.held[key] = h
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(a.held, key)
	}, nil
}

// essential reports whether an object is one of the few by which the tenant's pods resolve names and reach their API
// server. Those are written however much else the tenant has.
func essential(obj client.Object) bool {
	if _, isCopy := obj.GetAnnotations()[keys.UID]; isCopy || obj.GetAnnotations()[keys.Namespace] != metav1.NamespaceSystem {
		return false
	}
	_, isNamespace := obj.(*corev1.Namespace)
	return isNamespace || obj.GetName() == "kube-dns" || obj.GetName() == mapping.Own("dns") || obj.GetName() == mapping.Own("api")
}

// Used returns a tenant's total.
func (l *Ledger) Used(tenant string) Amounts {
	l.mu.Lock()
	defer l.mu.Unlock()
	if a := l.accounts[tenant]; a != nil {
		return maps.Clone(a.used)
	}
	return nil
}
