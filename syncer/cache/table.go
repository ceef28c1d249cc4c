package cache

import (
	"iter"
	"maps"
	"slices"
	"sync"
	"weak"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

// table holds one resource's objects, and finds them by name and by index. It has one writer.
type table struct {
	typ Type

	mu      sync.RWMutex
	rows    map[toolscache.ObjectName]*row
	matches map[term]sets.Set[*row]
}

// term is one value of one index.
type term struct{ index, value string }

// row is one version of an object. A built-in type is kept as protobuf, which takes a fifth of the memory and gives
// the garbage collector nothing to scan.
type row struct {
	name   toolscache.ObjectName
	packed []byte
	// whole is set instead of packed for a type that has no protobuf.
	whole client.Object

	mu sync.Mutex
	// recent is the decoded object. It lasts until the next garbage collection, which is long enough for most work on a change.
	recent weak.Pointer[client.Object]
}

type message interface {
	Marshal() ([]byte, error)
	Unmarshal([]byte) error
}

func newTable(typ Type) *table {
	return &table{typ: typ, rows: map[toolscache.ObjectName]*row{}, matches: map[term]sets.Set[*row]{}}
}

func pack(obj client.Object) *row {
	r := &row{name: toolscache.MetaObjectToName(obj)}
	if m, ok := obj.(message); ok {
		if packed, err := m.Marshal(); err == nil {
			r.packed, r.recent = packed, weak.Make(&obj)
			return r
		}
	}
	r.whole = obj
	return r
}

// unpack returns nil for a nil row.
func (t *table) unpack(r *row) client.Object {
	if r == nil {
		return nil
	}
	if r.whole != nil {
		return r.whole
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if recent := r.recent.Value(); recent != nil {
		return *recent
	}
	obj := t.typ.New()
	utilruntime.Must(obj.(message).Unmarshal(r.packed))
	r.recent = weak.Make(&obj)
	return obj
}

func (t *table) row(name toolscache.ObjectName) *row {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.rows[name]
}

func (t *table) all() []*row {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return slices.Collect(maps.Values(t.rows))
}

func (t *table) matching(index, value string) []*row {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.matches[term{index, value}].UnsortedList()
}

// inNamespace returns all rows if the namespace is empty.
func (t *table) inNamespace(namespace string) []*row {
	if namespace == "" {
		return t.all()
	}
	return t.matching(NamespaceIndex, namespace)
}

func (t *table) objects(rows []*row) iter.Seq[client.Object] {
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
	if next == nil {
		delete(t.rows, name)
	} else {
		t.rows[name] = next
	}
	return old, now
}

func (t *table) terms(obj client.Object) (terms []term) {
	if obj == nil {
		return nil
	}
	if namespace := obj.GetNamespace(); namespace != "" {
		terms = append(terms, term{NamespaceIndex, namespace})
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
