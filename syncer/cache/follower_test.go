package cache

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/streaming"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

type trusting struct{}

func (trusting) List(ctx context.Context, o metav1.ListOptions, fetch toolscache.ListWithContextFunc) (runtime.Object, error) {
	return fetch(ctx, o)
}

func (trusting) Watch(ctx context.Context, open func(context.Context) (io.ReadCloser, error)) (io.ReadCloser, error) {
	return open(ctx)
}

// scripted is a server of ConfigMaps that the test answers for, one request at a time.
type scripted struct {
	*WithT
	format   runtime.SerializerInfo
	clock    *clocktesting.FakeClock
	requests chan exchange
	cache    *Cache
}

// exchange is a request whose response ends when done is closed.
type exchange struct {
	http.ResponseWriter
	request *http.Request
	done    chan struct{}
}

func newScripted(t *testing.T, mediaType string, custom bool) *scripted {
	s := &scripted{WithT: NewWithT(t), clock: clocktesting.NewFakeClock(time.Now()), requests: make(chan exchange, 1)}
	s.SetDefaultEventuallyTimeout(time.Minute)
	s.format, _ = runtime.SerializerInfoForMediaType(scheme.Codecs.SupportedMediaTypes(), mediaType)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", mediaType)
		e := exchange{w, r, make(chan struct{})}
		s.requests <- e
		select {
		case <-e.done:
		case <-r.Context().Done():
		}
	}))
	t.Cleanup(server.Close)
	api, err := newClient(&Client{config: &rest.Config{Host: server.URL}, clock: s.clock})
	s.Expect(err).NotTo(HaveOccurred())
	typ := Type{GroupVersionResource: corev1.SchemeGroupVersion.WithResource("configmaps"), Kind: "ConfigMap", Custom: custom, New: func() client.Object {
		if custom {
			return &unstructured.Unstructured{}
		}
		return &corev1.ConfigMap{}
	}}
	ignore := func(_, _ client.Object) {}
	s.cache = api.Start(t.Context(), typ, Options{Count: ignore, Notify: ignore, Guard: trusting{}, LabelSelector: "ours"})
	return s
}

// expect returns the next request, which must be a watch from a version, or with none a list of the latest state.
func (s *scripted) expect(version string) (e exchange) {
	s.Eventually(s.requests).Should(Receive(&e))
	query := e.request.URL.Query()
	s.Expect(query.Get("resourceVersion")).To(Equal(version))
	s.Expect(query.Has("watch")).To(Equal(version != ""))
	s.Expect(query.Get("labelSelector")).To(Equal("ours"))
	return e
}

func (s *scripted) encode(obj runtime.Object) []byte {
	data, err := runtime.Encode(scheme.Codecs.WithoutConversion().EncoderForVersion(s.format.Serializer, corev1.SchemeGroupVersion), obj)
	s.Expect(err).NotTo(HaveOccurred())
	return data
}

func (s *scripted) list(about metav1.ListMeta, name string) {
	e := s.expect("")
	defer close(e.done)
	_, _ = e.Write(s.encode(&corev1.ConfigMapList{ListMeta: about, Items: []corev1.ConfigMap{*configMap(name, "1")}}))
}

// send flushes the events together.
func (s *scripted) send(e exchange, events ...watch.Event) {
	stream := streaming.NewEncoder(s.format.StreamSerializer.NewFrameWriter(e), s.format.StreamSerializer.Serializer)
	for _, event := range events {
		s.Expect(stream.Encode(&metav1.WatchEvent{Type: string(event.Type), Object: runtime.RawExtension{Raw: s.encode(event.Object)}})).To(Succeed())
	}
	e.ResponseWriter.(http.Flusher).Flush()
}

// passBackoff checks that the cache waits for at least a time before its next request, and at most twice as long.
func (s *scripted) passBackoff(least time.Duration) {
	s.Eventually(s.clock.HasWaiters).Should(BeTrue())
	s.clock.Step(least - 1)
	s.Expect(s.clock.HasWaiters()).To(BeTrue())
	s.Expect(s.requests).To(BeEmpty())
	s.clock.Step(least + 1)
}

func (s *scripted) names() (names []string) {
	for obj := range s.cache.All() {
		names = append(names, obj.GetName())
	}
	return names
}

func configMap(name, version string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, ResourceVersion: version}}
}

func TestAGuardedCacheFollowsItsServer(t *testing.T) {
	for name, c := range map[string]struct {
		mediaType string
		custom    bool
	}{"protobuf": {runtime.ContentTypeProtobuf, false}, "JSON": {runtime.ContentTypeJSON, false}, "custom": {runtime.ContentTypeJSON, true}} {
		t.Run(name, func(t *testing.T) {
			s := newScripted(t, c.mediaType, c.custom)
			s.list(metav1.ListMeta{ResourceVersion: "10", Continue: "more"}, "a")
			s.Expect(s.cache.HasSynced()).To(BeFalse())
			s.list(metav1.ListMeta{ResourceVersion: "10"}, "b")
			e := s.expect("10")
			s.Expect(s.names()).To(ConsistOf("a", "b"))

			s.send(e, watch.Event{Type: watch.Added, Object: configMap("c", "11")}, watch.Event{Type: watch.Deleted, Object: configMap("a", "12")},
				watch.Event{Type: watch.Added, Object: configMap("d", "13")})
			s.Eventually(s.names).Should(Equal([]string{"d", "c", "b"}), "the newest come first")
			s.Expect(s.cache.Interrupted()).To(BeFalse())

			s.send(e, watch.Event{Type: watch.Bookmark, Object: configMap("", "20")})
			close(e.done)
			s.expect("20")
			s.Expect(s.names()).To(HaveLen(3))
			s.Expect(s.cache.Interrupted()).To(BeTrue())
		})
	}
}

func TestAGuardedCacheRecoversFromAFailedWatch(t *testing.T) {
	status := func(err *apierrors.StatusError) func(*scripted, exchange) {
		return func(s *scripted, e exchange) { s.send(e, watch.Event{Type: watch.Error, Object: &err.ErrStatus}) }
	}
	for name, c := range map[string]struct {
		answer  func(*scripted, exchange)
		relists bool
	}{
		"expired":        {status(apierrors.NewResourceExpired("too old")), true},
		"gone":           {func(_ *scripted, e exchange) { e.WriteHeader(http.StatusGone) }, true},
		"closed at once": {func(*scripted, exchange) {}, true},
		"undecodable":    {func(_ *scripted, e exchange) { _, _ = io.WriteString(e, "\x00\x00\x00\x02\xff\xff") }, true},
		"another kind":   {func(s *scripted, e exchange) { s.send(e, watch.Event{Type: watch.Added, Object: &corev1.Secret{}}) }, true},
		"too busy":       {status(apierrors.NewTooManyRequests("later", 0)), false},
		"turned away":    {func(_ *scripted, e exchange) { e.WriteHeader(http.StatusTooManyRequests) }, false},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScripted(t, runtime.ContentTypeProtobuf, false)
			s.list(metav1.ListMeta{ResourceVersion: "10"}, "a")
			for _, least := range []time.Duration{backoff.Duration, 2 * backoff.Duration, 4 * backoff.Duration} {
				e := s.expect("10")
				c.answer(s, e)
				close(e.done)
				s.passBackoff(least)
				if c.relists {
					s.list(metav1.ListMeta{ResourceVersion: "10"}, "b")
				}
			}
			s.expect("10")
			s.Expect(s.names()).To(ConsistOf(map[bool]string{true: "b", false: "a"}[c.relists]))
		})
	}
}
