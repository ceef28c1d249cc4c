package cache

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"sync"
	"weak"

	"k8s.io/apimachinery/pkg/util/sets"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

// table holds one resource's objects, and finds them by name and by index. It has one writer.
type table struct {
	typ Type

	mu sync.RWMutex
	// namespaces is the NamespaceIndex too. Objects that have no namespace are under "".
	namespaces map[string]namespace
	matches    map[term]sets.Set[*row]

	recentMu sync.Mutex
}

// namespace has its rows by their names. They all share its name's memory.
type namespace struct {
	name string
	rows map[string]*row
}

// term is one value of one index.
type term struct{ index, value string }

func newTable(typ Type) *table {
	return &table{typ: typ, namespaces: map[string]namespace{}, matches: map[term]sets.Set[*row]{}}
}

// unpack returns nil for a nil row.
func (t *table) unpack(r *row) client.Object {
	if r == nil {
		return nil
	}
	if r.whole != nil {
		return *r.whole
	}
	t.recentMu.Lock()
	recent := r.recent
	t.recentMu.Unlock()
	if obj := recent.Value(); obj != nil {
		return *obj
	}
	obj := t.typ.New()
	decode(r.packed, obj.(message))
	recent = weak.Make(&obj)
	t.recentMu.Lock()
	defer t.recentMu.Unlock()
	r.recent = recent
	return obj
}

func (t *table) row(name toolscache.ObjectName) *row {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.namespaces[name.Namespace].rows[name.Name]
}

func (t *table) all() (rows []*row) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	for _, n := range t.namespaces {
		rows = slices.AppendSeq(rows, maps.Values(n.rows))
	}
	return rows
}

func (t *table) matching(index, value string) []*row {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if index == NamespaceIndex && value != "" {
		return slices.Collect(maps.Values(t.namespaces[value].rows))
	}
	return t.matches[term{index, value}].UnsortedList()
}

// inNamespace returns all rows if the namespace is empty.
func (t *table) inNamespace(namespace string) []*row {
	if namespace == "" {
		return t.all()
	}
	return t.matching(NamespaceIndex, namespace)
}

// newestFirst sorts the rows, and yields their objects.
func (t *table) newestFirst(rows []*row) iter.Seq[client.Object] {
	slices.SortFunc(rows, func(a, b *row) int { return cmp.Compare(b.version, a.version) })
	return func(yield func(client.Object) bool) {
		for _, r := range rows {
			if !yield(t.unpack(r)) {
				return
			}
		}
	}
}

func (t *table) count(index, value string) int {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if index == NamespaceIndex && value != "" {
		return len(t.namespaces[value].rows)
	}
	return len(t.matches[term{index, value}])
}

// set puts a row under a name, or with nil removes the one that is there. It returns the objects before and after.
func (t *table) set(name toolscache.ObjectName, next *row) (old, now client.Object) {
	previous := t.row(name)
	old, now = t.unpack(previous), t.unpack(next)
	before, after := t.terms(old), t.terms(now)
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, term := range after {
		if t.matches[term] == nil {
			t.matches[term] = sets.Set[*row]{}
		}
		t.matches[term].Insert(next)
	}
	for _, term := range before {
		if t.matches[term].Delete(previous).Len() == 0 {
			delete(t.matches, term)
		}
	}
	n, known := t.namespaces[name.Namespace]
	switch {
	case next == nil:
		delete(n.rows, name.Name)
		if len(n.rows) == 0 {
			delete(t.namespaces, name.Namespace)
		}
		return old, now
	case previous != nil:
		next.name = previous.name
	case known:
		next.name.Namespace = n.name
	default:
		n = namespace{name.Namespace, map[string]*row{}}
		t.namespaces[n.name] = n
	}
	n.rows[next.name.Name] = next
	return old, now
}

func (t *table) terms(obj client.Object) (terms []term) {
	if obj == nil {
		return nil
	}
	if tenant := obj.GetLabels()[keys.Tenant]; tenant != "" {
		terms = append(terms, term{TenantIndex, tenant})
	}
	for index, values := range t.typ.Indexes {
		for _, value := range values(obj) {
			terms = append(terms, term{index, value})
		}
	}
	return terms
}
