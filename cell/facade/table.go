package facade

import (
	"maps"
	"slices"
	"strconv"
	"sync"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// maxHistory is how many changes a watch may lag. One that lags further is told to list again.
const maxHistory = 256

const inNamespace = "/namespaces/{namespace}"

type object interface {
	runtime.Object
	metav1.Object
}

func keyOf(o object) types.NamespacedName {
	return types.NamespacedName{Namespace: o.GetNamespace(), Name: o.GetName()}
}

// change has no before for a new object, and no after for one that is gone.
type change struct {
	version       int
	before, after object
}

// table stores the objects of one kind, and assigns them its own resource versions. Stored objects are never modified.
type table struct {
	kind     schema.GroupVersionKind
	resource schema.GroupResource

	mu      sync.Mutex
	objects map[types.NamespacedName]object
	version int
	history []change
	// changed is closed and replaced at each change.
	changed chan struct{}
}

func newTable(group schema.GroupVersion, kind, resource string) *table {
	return &table{
		kind: group.WithKind(kind), resource: group.WithResource(resource).GroupResource(),
		// Version 0 would mean "any" to a client.
		objects: map[types.NamespacedName]object{}, version: 1, changed: make(chan struct{}),
	}
}

func (t *table) path(scope string) string {
	root := "/apis/"
	if t.kind.Group == "" {
		root = "/api/"
	}
	return root + t.kind.GroupVersion().String() + scope + "/" + t.resource.Resource
}

func (t *table) get(key types.NamespacedName) (object, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if o, ok := t.objects[key]; ok {
		return o, nil
	}
	return nil, apierrors.NewNotFound(t.resource, key.Name)
}

func (t *table) list() (objects []object, version int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Collect(maps.Values(t.objects)), t.version
}

// put stores an object, which the caller must not change afterwards.
func (t *table) put(o object) {
	t.mu.Lock()
	defer t.mu.Unlock()
	o.GetObjectKind().SetGroupVersionKind(t.kind)
	before := t.objects[keyOf(o)]
	if before != nil {
		o.SetResourceVersion(before.GetResourceVersion())
		if equality.Semantic.DeepEqual(before, o) {
			return
		}
	}
	t.record(before, o)
	o.SetResourceVersion(strconv.Itoa(t.version))
	t.objects[keyOf(o)] = o
}

func (t *table) remove(key types.NamespacedName) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if before, ok := t.objects[key]; ok {
		t.record(before, nil)
		delete(t.objects, key)
	}
}

func (t *table) record(before, after object) {
	t.version++
	t.history = append(t.history[max(0, len(t.history)+1-maxHistory):], change{t.version, before, after})
	close(t.changed)
	t.changed = make(chan struct{})
}

// since returns the changes after a version, and a channel that is closed when there are more.
func (t *table) since(version int) ([]change, <-chan struct{}, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	behind := t.version - version
	if behind < 0 || behind > len(t.history) {
		return nil, nil, apierrors.NewResourceExpired("resource version " + strconv.Itoa(version) + " is not known")
	}
	return t.history[len(t.history)-behind:], t.changed, nil
}
