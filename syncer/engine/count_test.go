package engine

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"path"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/targetcluster"
)

var (
	farPods   = Resource[*corev1.Pod]{GroupVersionResource: corev1.SchemeGroupVersion.WithResource("pods"), Kind: "Pod"}
	farClaims = Resource[*corev1.PersistentVolumeClaim]{
		GroupVersionResource: corev1.SchemeGroupVersion.WithResource("persistentvolumeclaims"), Kind: "PersistentVolumeClaim",
	}
)

// homeEngine dials nothing, as its sessions watch nothing at home.
func homeEngine(t *testing.T) (*WithT, *Engine) {
	g := NewWithT(t)
	g.SetDefaultEventuallyTimeout(time.Minute)
	e, err := New(t.Context(), &rest.Config{Host: "127.0.0.1:0"}, "0")
	g.Expect(err).NotTo(HaveOccurred())
	e.Uses = func(*Session, string) bool { return false }
	e.TargetKinds = func(Settings) []Controller {
		return []Controller{{Watches: []Watch{farPods.WatchSuper(nil), farClaims.WatchSuper(nil)}}, {Deferred: true, Watches: []Watch{Events.WatchSuper(nil)}}}
	}
	return g, e
}

func warmSession(e *Engine, settings Settings, kinds ...Controller) *Session {
	t := e.newTenant(e.ctx, settings, func() {})
	t.home, t.dispatch = t, &dispatcher{}
	t.begin(kinds)
	t.warm.Store(true)
	return t
}

// farLink leads to a server that has one pod and one claim of acme's. It lists neither events nor what is hidden.
func farLink(t *testing.T, e *Engine, hidden string) *Link {
	kinds := map[string]string{"pods": farPods.Kind, "persistentvolumeclaims": farClaims.Kind, "namespaces": Namespaces.Kind}
	delete(kinds, hidden)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch kind, query := kinds[path.Base(r.URL.Path)], r.URL.Query(); {
		case kind == "" || query.Has("sendInitialEvents"):
			w.WriteHeader(http.StatusForbidden)
		case query.Has("watch"):
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		default:
			item := map[string]any{"metadata": acme.CopyMeta(&metav1.ObjectMeta{Namespace: "shop", Name: "web"})}
			_ = json.NewEncoder(w).Encode(map[string]any{"apiVersion": "v1", "kind": kind + "List", "items": []any{item}})
		}
	}))
	t.Cleanup(server.Close)
	link, err := e.NewLink(&targetcluster.Connection{Config: &rest.Config{Host: server.URL}})
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return link
}

func TestQuotaCountsATargetOnceThroughAllItsLinks(t *testing.T) {
	g, e := homeEngine(t)
	session := warmSession(e, acme)
	type totals struct{ pods, claims int64 }
	used := func() totals {
		all := e.ledger.Used(acme.ID)
		return totals{all["count/pods"], all["count/persistentvolumeclaims"]}
	}
	connect := func() {
		e.SetTarget("east", &Target{Name: "east", Link: farLink(t, e, "")})
		g.Eventually(session.At).WithArguments("east").ShouldNot(BeNil())
	}

	e.SetTarget("east", &Target{Name: "east"})
	g.Expect(session.Counted("east")).To(BeFalse())
	connect()
	g.Expect(session.Counted("east")).To(BeTrue())
	g.Expect(used()).To(Equal(totals{1, 1}))
	connect()
	g.Expect(used()).To(Equal(totals{1, 1}), "after a new token")
	e.SetTarget("east", &Target{Name: "east"})
	g.Expect(used()).To(Equal(totals{1, 1}), "while it is silent")

	half := farLink(t, e, "namespaces")
	e.SetTarget("east", &Target{Name: "east", Link: half})
	g.Eventually(half.stores).Should(HaveLen(3))
	g.Eventually(farPods.In(half.engine.below).s.full).Should(BeClosed())
	g.Eventually(farClaims.In(half.engine.below).s.full).Should(BeClosed())
	g.Expect(used()).To(Equal(totals{1, 1}), "while it lists only a part")
	e.SetTarget("east", &Target{Name: "east", Link: half, Lost: true})
	g.Expect(used()).To(Equal(totals{0, 1}), "once it is lost")

	connect()
	g.Expect(used()).To(Equal(totals{1, 1}), "on its return")
	e.SetTarget("east", nil)
	g.Expect(used()).To(BeZero())
	g.Expect(session.Counted("east")).To(BeFalse())
}
