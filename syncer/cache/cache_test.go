package cache

import (
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

// offline returns the client of a server that is never dialled.
func offline(t *testing.T, super bool) *Client {
	c, err := newClient(&Client{config: &rest.Config{Host: "127.0.0.1:0"}, clock: clocktesting.NewFakeClock(time.Now()), super: super})
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return c
}

// fed returns a cache of objects like empty, which the test feeds in place of a reflector.
func fed[T client.Object](t *testing.T, empty T, o Options) (Store[T], *feed) {
	ignore := func(_, _ client.Object) {}
	if o.Count == nil {
		o.Count = ignore
	}
	if o.Notify == nil {
		o.Notify = ignore
	}
	c := newCache(offline(t, true), Type{New: func() client.Object { return empty.DeepCopyObject().(T) }}, o)
	return StoreOf[T](c), &feed{Cache: c}
}

func TestAWriteThatTheWatchNeverReportsExpires(t *testing.T) {
	g, gone := NewWithT(t), make(chan bool, 1)
	s, watch := fed(t, &corev1.Namespace{}, Options{Notify: func(_, now client.Object) { gone <- now == nil }})
	shown := func() bool {
		_, ok := s.Get("", "a")
		return ok
	}
	now := watch.client.clock.(*clocktesting.FakeClock)
	watch.remember(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "a", ResourceVersion: "10"}})
	now.Step(pendingWriteTTL - time.Second)
	g.Expect(shown()).To(BeTrue())
	now.Step(time.Second)
	g.Eventually(gone).Should(Receive(BeTrue()))
	g.Expect(shown()).To(BeFalse())
}

func TestOnlyAnAnswerOfTheTenantIsATenantError(t *testing.T) {
	g, tenant, super := NewWithT(t), offline(t, false), offline(t, true)
	answer, network := apierrors.NewInternalError(errors.New("calling webhook vault.corp")), errors.New("dial 10.0.0.1")
	g.Expect(tenant.markTenantError(answer)).To(Equal(TenantError{answer}))
	g.Expect(super.markTenantError(answer)).To(BeIdenticalTo(answer))
	g.Expect(tenant.markTenantError(network)).To(BeIdenticalTo(network))
}

func TestCacheShowsOurWriteUntilTheWatchCatchesUp(t *testing.T) {
	g := NewWithT(t)
	at := func(uid types.UID, version string) *corev1.Namespace {
		return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "a", UID: uid, ResourceVersion: version}}
	}
	var gone []types.UID
	s, watch := fed(t, &corev1.Namespace{}, Options{Notify: func(old, now client.Object) {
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
	s, watch := fed(t, &corev1.Event{}, Options{
		Count:         func(old, now client.Object) { sum += weight(now) - weight(old) },
		KeepNamespace: func(namespace string) bool { return namespace != "0" },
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
		inFirst := slices.DeleteFunc(slices.Clone(want), func(e *corev1.Event) bool { return e.Namespace != "1" })
		g.Expect(s.List("1")).To(ConsistOf(inFirst))
		g.Expect(s.Count(NamespaceIndex, "1")).To(Equal(len(inFirst)))
		g.Expect(s.ByIndex(TenantIndex, "1")).To(ConsistOf(slices.DeleteFunc(want, func(e *corev1.Event) bool { return e.Labels[keys.Tenant] != "1" })))
	}
	g.Expect(watch.Replace(nil, "")).To(Succeed())
	g.Expect(watch.table.matches).To(BeEmpty())
	g.Expect(watch.table.namespaces).To(BeEmpty())
}

func TestNoOneHearsOfAChangeToWhatIsTrimmed(t *testing.T) {
	g, heard := NewWithT(t), 0
	trim := func(obj client.Object) { obj.(*corev1.Node).Status.Images = nil }
	_, watch := fed(t, &corev1.Node{}, Options{Trim: trim, Notify: func(_, _ client.Object) { heard++ }})
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "a", ResourceVersion: "1"}}
	g.Expect(watch.Add(node.DeepCopy())).To(Succeed())
	node.ResourceVersion, node.Status.Images = "2", []corev1.ContainerImage{{SizeBytes: 1}}
	g.Expect(watch.Update(node.DeepCopy())).To(Succeed())
	g.Expect(heard).To(Equal(1))
	node.Spec.Unschedulable = true
	g.Expect(watch.Update(node)).To(Succeed())
	g.Expect(heard).To(Equal(2))
}

func TestADeletionIsAnnouncedWhileTheObjectIsStillShown(t *testing.T) {
	object := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "a", UID: "first", ResourceVersion: "10"}}
	for name, remove := range map[string]func(*feed) error{
		"by the watch":  func(watch *feed) error { return watch.Delete(object.DeepCopy()) },
		"by a new list": func(watch *feed) error { return watch.Replace(nil, "") },
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			var shown []bool
			s, watch := fed(t, &corev1.Namespace{}, Options{})
			look := func(last client.Object) {
				shown = append(shown, watch.table.row(toolscache.MetaObjectToName(last)) != nil)
			}
			watch.options.BeforeDelete = look
			g.Expect(watch.Add(object.DeepCopy())).To(Succeed())
			g.Expect(remove(watch)).To(Succeed())
			g.Expect(shown).To(Equal([]bool{true}))
			g.Expect(s.List("")).To(BeEmpty())
		})
	}
}
