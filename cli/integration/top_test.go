package integration_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/rest"
	metricsv1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

func TestTopAddsUpATenantsOwnUnfinishedPods(t *testing.T) {
	u := newUser(t)
	id, superNamespace := u.readyTenant()
	u.succeeds("create", "a-new-one")
	old := u.cell(id, u.pod(copyMeta(id, superNamespace, "a", "1")))
	old.Status.Launch.Time.Time = time.Now().Add(-100 * time.Hour)
	u.Expect(super.Status().Update(u.ctx, old)).To(Succeed())
	u.cell(id, u.pod(copyMeta(id, superNamespace, "b", "2")))
	ended := u.cell(id, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: superNamespace, Name: "ended", UID: uuid.NewUUID()}})
	total := client.RawPatch(types.MergePatchType, []byte(`{"status": {"cellCost": {"total": "2.00", "counted": ["`+ended.UID+`"]}}}`))
	u.Expect(super.Status().Patch(u.ctx, &infrav1.NestedCluster{ObjectMeta: metav1.ObjectMeta{Namespace: u.namespace, Name: "demo"}}, total)).To(Succeed())
	finished, dns := u.pod(copyMeta(id, superNamespace, "finished", "3")), copyMeta(id, superNamespace, "dns", "")
	finished.Status.Phase, dns.Labels[keys.Component] = corev1.PodSucceeded, "dns"
	u.Expect(super.Status().Update(u.ctx, finished)).To(Succeed())
	u.pod(dns)

	out, warnings := u.succeeds("top", "--sort-by=cost", "--no-headers")
	u.Expect(words(out)).To(HaveExactElements("demo 2 <unknown> <unknown> 500m 128Mi 2 0.021 3.05", "a-new-one 0 <unknown> <unknown> 0m 0Mi 0 0.00 0.00"))
	u.Expect(warnings).To(BeEmpty())
	u.Expect(words(u.prints("top", "-A"))).To(ContainElement(HavePrefix(u.namespace + " demo 2 ")))
	u.Expect(u.prints("top", "-o", "yaml")).To(ContainSubstring(`dollarsPerHour: "0.021"`))
	u.Expect(u.fails("top", "--sort-by=age")).To(ContainSubstring("--sort-by must be"))
	u.Expect(u.fails("top", "-o", "xml")).To(ContainSubstring("json or yaml"))
}

func TestTopShowsUseWhileAMetricsServerAnswers(t *testing.T) {
	u := newUser(t)
	id, superNamespace := u.readyTenant()
	u.succeeds("create", "a-new-one")
	u.pod(copyMeta(id, superNamespace, "a", "1"))
	container := metricsv1.ContainerMetrics{Usage: corev1.ResourceList{"cpu": resource.MustParse("20m"), "memory": resource.MustParse("3Mi")}}
	measured := metricsv1.PodMetricsList{Items: []metricsv1.PodMetrics{
		{ObjectMeta: copyMeta(id, superNamespace, "a", "1"), Containers: []metricsv1.ContainerMetrics{container, container}},
		{ObjectMeta: copyMeta("another", "another", "b", "2"), Containers: []metricsv1.ContainerMetrics{container}},
	}}

	target, err := url.Parse(admin.Host)
	u.Expect(err).NotTo(HaveOccurred())
	proxy, mux := httputil.NewSingleHostReverseProxy(target), http.NewServeMux()
	proxy.Transport, err = rest.TransportFor(admin)
	u.Expect(err).NotTo(HaveOccurred())
	mux.Handle("/", proxy)
	mux.HandleFunc("/apis/metrics.k8s.io/v1beta1", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(metav1.APIResourceList{APIResources: []metav1.APIResource{{Name: "pods", Kind: "PodMetrics", Namespaced: true}}})
	})
	var down atomic.Bool
	mux.HandleFunc("/apis/metrics.k8s.io/v1beta1/pods", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if down.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		_ = json.NewEncoder(w).Encode(measured)
	})
	server := httptest.NewServer(mux)
	defer server.Close()
	u.connectTo(&rest.Config{Host: server.URL})

	u.Expect(words(u.prints("top", "--sort-by=memory", "--no-headers"))).To(HaveExactElements("demo 1 40m 6Mi 250m 64Mi 0 0.00 0.00", HavePrefix("a-new-one 0 ")))
	down.Store(true)
	out, warnings := u.succeeds("top", "--no-headers")
	u.Expect(words(out)).To(ContainElement("demo 1 <unknown> <unknown> 250m 64Mi 0 0.00 0.00"))
	u.Expect(warnings).To(HavePrefix("Warning: what the pods use is not known"))
}
