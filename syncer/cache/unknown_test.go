package cache

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
)

func TestAFieldNewerThanTheSyncerIsRefused(t *testing.T) {
	pods := Type{GroupVersionResource: corev1.SchemeGroupVersion.WithResource("pods"), Kind: "Pod", New: func() client.Object { return &corev1.Pod{} }}
	const confined = `"spec": {"containers": [{"name": "main", "securityContext": {"landlock": true}}]}`
	refusal := And(BeAssignableToTypeOf(policy.Refusal("")), MatchError(HavePrefix("spec.containers[0].securityContext.landlock:")))
	for name, c := range map[string]struct {
		version, content string
		outcome          OmegaMatcher
		reads            int
	}{
		"a known release is not asked":     {"v" + knownRelease.String() + ".9", confined, Succeed(), 0},
		"a newer release":                  {"v1.999.0-rc.1", confined, refusal, 1},
		"a server that names no release":   {"", confined, refusal, 1},
		"a new field of the status is not": {"v1.999.0", `"spec": {}, "status": {"mood": "good"}`, Succeed(), 1},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			var reads atomic.Int32
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path == "/version" {
					_, _ = fmt.Fprintf(w, `{"gitVersion": %q}`, c.version)
					return
				}
				reads.Add(1)
				_, _ = fmt.Fprintf(w, `{"apiVersion": "v1", "kind": "Pod", %s}`, c.content)
			}))
			defer server.Close()
			tenant, err := NewTenantClient(&rest.Config{Host: server.URL}, clock.RealClock{}, nil)
			g.Expect(err).NotTo(HaveOccurred())
			store := StoreOf[*corev1.Pod](newCache(tenant, pods, Options{}))
			g.Expect(store.CheckKnown(t.Context(), &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"}})).To(c.outcome)
			g.Expect(reads.Load()).To(BeEquivalentTo(c.reads))
		})
	}
}
