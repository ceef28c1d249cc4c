package engine

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

func fed[T client.Object](r Resource[T], o observer) (Store[T], *feed) {
	ignore := func(_, _ client.Object) {}
	if o.count == nil {
		o.count = ignore
	}
	if o.notify == nil {
		o.notify = ignore
	}
	s := newStore(r.untyped(), nil, true, o)
	return Store[T]{s}, &feed{store: s}
}

func TestCacheShowsOurWriteUntilTheWatchCatchesUp(t *testing.T) {
	g := NewWithT(t)
	at := func(uid types.UID, version string) *corev1.Namespace {
		return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "a", UID: uid, ResourceVersion: version}}
	}
	var gone []types.UID
	s, watch := fed(Namespaces, observer{notify: func(old, now client.Object) {
		if now == nil {
			gone = append(gone, old.GetUID())
		}
	}})
	shown := func() string {
		obj, _ := s.Get("", "a")
		return obj.ResourceVersion
	}
	watch.remember(at("first", "10"))
	g.Expect(watch.Add(at("first", "9"))).To(Succeed())
	g.Expect(shown()).To(Equal("10"))
	g.Expect(watch.Update(at("second", "12"))).To(Succeed())
	watch.remember(at("first", "11"))
	g.Expect(shown()).To(Equal("12"))
	g.Expect(gone).To(ConsistOf(types.UID("first")))
}

func TestCacheItsIndexesAndItsSumsFollowAnyStream(t *testing.T) {
	g, r := NewWithT(t), rand.New(rand.NewPCG(2, 0))
	pick := func(n int) string { return strconv.Itoa(r.IntN(n)) }
	event := func() *corev1.Event {
		return &corev1.Event{Count: r.Int32N(100), ObjectMeta: metav1.ObjectMeta{
			Namespace: pick(3), Name: pick(3), UID: types.UID(pick(2)), Labels: map[string]string{keys.Tenant: pick(3)},
		}}
	}
	weight := func(obj client.Object) int32 {
		if obj == nil {
			return 0
		}
		return obj.(*corev1.Event).Count
	}
	var sum int32
	s, watch := fed(Events, observer{
		count:    func(old, now client.Object) { sum += weight(now) - weight(old) },
		concerns: func(namespace string) bool { return namespace != "0" },
	})
	model := map[client.ObjectKey]*corev1.Event{}
	for step := range 300 {
		switch e := event(); r.IntN(8) {
		case 0:
			model = map[client.ObjectKey]*corev1.Event{client.ObjectKeyFromObject(e): e}
			streamed, _ := watch.Transformer()(e.DeepCopy())
			g.Expect(watch.Replace([]any{streamed}, "")).To(Succeed())
		case 1, 2:
			delete(model, client.ObjectKeyFromObject(e))
			g.Expect(watch.Delete(e)).To(Succeed())
		default:
			model[client.ObjectKeyFromObject(e)] = e
			g.Expect(watch.Update(e.DeepCopy())).To(Succeed())
		}
		// What was decoded does not outlive a collection.
		if step%10 == 0 {
			runtime.GC()
		}
		var want []*corev1.Event
		var total int32
		for _, e := range model {
			if e.Namespace != "0" {
				want, total = append(want, e), total+e.Count
			}
		}
		g.Expect(s.List("")).To(ConsistOf(want))
		g.Expect(sum).To(Equal(total))
		g.Expect(s.ByIndex(TenantIndex, "1")).To(ConsistOf(slices.DeleteFunc(want, func(e *corev1.Event) bool { return e.Labels[keys.Tenant] != "1" })))
	}
	g.Expect(watch.Replace(nil, "")).To(Succeed())
	g.Expect(watch.table.matches).To(BeEmpty())
}

func TestNoOneHearsOfAChangeToWhatIsTrimmed(t *testing.T) {
	g, heard := NewWithT(t), 0
	nodes := Resource[*corev1.Node]{Scope: Shared, Trim: func(n *corev1.Node) { n.Status.Images = nil }}
	_, watch := fed(nodes, observer{notify: func(_, _ client.Object) { heard++ }})
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "a", ResourceVersion: "1"}}
	g.Expect(watch.Add(node.DeepCopy())).To(Succeed())
	node.ResourceVersion, node.Status.Images = "2", []corev1.ContainerImage{{SizeBytes: 1}}
	g.Expect(watch.Update(node.DeepCopy())).To(Succeed())
	g.Expect(heard).To(Equal(1))
	node.Spec.Unschedulable = true
	g.Expect(watch.Update(node)).To(Succeed())
	g.Expect(heard).To(Equal(2))
}
