package integration

import (
	"context"
	"encoding/json"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/util/cert"
	registrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	metricsv1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/pubkeypin"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/node"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/apiserver"
	vnagent "github.com/clusterapiprovidernested/cluster-api-provider-nested/vn-agent"
)

const (
	metricsAPIName = "v1beta1.metrics.k8s.io"
	metricsAPIPath = "/apis/metrics.k8s.io/v1beta1"
	// metricsHost is every ExternalName here, so that no API server dials anything but loopback.
	metricsHost = "127.0.0.1"
)

// metricsStandIn plays the super cluster's metrics server: every container and node uses 100m and 64Mi.
type metricsStandIn struct{ down atomic.Bool }

func (m *metricsStandIn) handler() http.Handler {
	usage := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: resource.MustParse("64Mi")}
	window := metav1.Duration{Duration: 15 * time.Second}
	list := func(w http.ResponseWriter, r *http.Request, into client.ObjectList) bool {
		selector, err := labels.Parse(r.URL.Query().Get("labelSelector"))
		if err == nil {
			err = super.Admin.List(r.Context(), into, client.InNamespace(r.PathValue("namespace")), client.MatchingLabelsSelector{Selector: selector})
		}
		if err != nil || m.down.Load() {
			http.Error(w, "a secret of the super cluster", http.StatusInternalServerError)
			return false
		}
		return true
	}
	pods := func(w http.ResponseWriter, r *http.Request) {
		var all corev1.PodList
		if !list(w, r, &all) {
			return
		}
		var answer metricsv1.PodMetricsList
		for _, pod := range all.Items {
			answer.Items = append(answer.Items, metricsv1.PodMetrics{
				ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, Labels: pod.Labels}, Window: window,
				Containers: []metricsv1.ContainerMetrics{{Name: mapping.HelperContainer, Usage: usage}, {Name: pod.Spec.Containers[0].Name, Usage: usage}},
			})
		}
		_ = json.NewEncoder(w).Encode(answer)
	}
	mux := http.NewServeMux()
	mux.HandleFunc(metricsAPIPath, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(metav1.APIResourceList{GroupVersion: metricsv1.SchemeGroupVersion.String()})
	})
	mux.HandleFunc(metricsAPIPath+"/pods", pods)
	mux.HandleFunc(metricsAPIPath+"/namespaces/{namespace}/pods", pods)
	mux.HandleFunc(metricsAPIPath+"/nodes", func(w http.ResponseWriter, r *http.Request) {
		var all corev1.NodeList
		if !list(w, r, &all) {
			return
		}
		var answer metricsv1.NodeMetricsList
		for _, n := range all.Items {
			answer.Items = append(answer.Items, metricsv1.NodeMetrics{ObjectMeta: metav1.ObjectMeta{Name: n.Name, Labels: n.Labels}, Window: window, Usage: usage})
		}
		_ = json.NewEncoder(w).Encode(answer)
	})
	return mux
}

// metricsSide is the cluster-scoped objects and kube-system of an API server.
func metricsSide(t *testing.T, of client.Client) side {
	// Its context outlives the test's, for the cleanups.
	return side{Client: of, g: NewWithT(t), ctx: context.WithoutCancel(t.Context()), namespace: metav1.NamespaceSystem}
}

func metricsClient(g Gomega, of *apiserver.Server) client.Client {
	c, err := client.New(of.Config, client.Options{Scheme: scheme.Scheme})
	g.Expect(err).NotTo(HaveOccurred())
	return c
}

// metricsRegistration returns an APIService for a server on loopback, and its Service.
func metricsRegistration(at *httptest.Server) (*corev1.Service, *registrationv1.APIService) {
	service := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "metrics-server"},
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: metricsHost},
	}
	return service, &registrationv1.APIService{ObjectMeta: metav1.ObjectMeta{Name: metricsAPIName}, Spec: registrationv1.APIServiceSpec{
		Group: metricsv1.GroupName, Version: "v1beta1", GroupPriorityMinimum: 100, VersionPriority: 100, InsecureSkipTLSVerify: true,
		Service: &registrationv1.ServiceReference{Namespace: service.Namespace, Name: service.Name, Port: new(int32(at.Listener.Addr().(*net.TCPAddr).Port))},
	}}
}

func metricsWriteCertificate(g Gomega, dir string, names ...string) (certificate []byte) {
	certificate, key, err := cert.GenerateSelfSignedCertKey(metricsHost, nil, names)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(os.WriteFile(filepath.Join(dir, "tls.crt"), certificate, 0o600)).To(Succeed())
	g.Expect(os.WriteFile(filepath.Join(dir, "tls.key"), key, 0o600)).To(Succeed())
	return certificate
}

// metricsStartAgent runs the vn-agent under its shipped role, and restarts the syncer to lead tenants there.
func metricsStartAgent(t *testing.T) {
	g := NewWithT(t)
	listener, err := net.Listen("tcp", metricsHost+":0")
	g.Expect(err).NotTo(HaveOccurred())
	usual := agent
	g.Expect(running.stop()).To(Succeed())
	// One authority vouches for the syncer and the agent, so they share the certificate.
	metricsWriteCertificate(g, running.certDir, names.Host(names.TenantMetrics, metav1.NamespaceSystem))
	agent = node.Agent{Host: metricsHost, Port: int32(listener.Addr().(*net.TCPAddr).Port)}
	g.Expect(running.start()).To(Succeed())
	t.Cleanup(func() {
		// The usual agent's name must not get into an APIService, where it would be looked up.
		g.Eventually(absent[*registrationv1.APIService](metricsSide(t, metricsClient(g, super.Server)), metricsAPIName)).Should(BeTrue())
		g.Expect(running.stop()).To(Succeed())
		agent = usual
		g.Expect(running.start()).To(Succeed())
		for _, shared := range []*tenant{hardened, trusted} {
			await[*corev1.Node](metricsSide(t, shared), "node-1", HaveField("Status.DaemonEndpoints.KubeletEndpoint.Port", usual.Port))
			g.Eventually(shared.ready).Should(HaveField("Status", metav1.ConditionTrue))
		}
	})

	mgr, err := ctrl.NewManager(super.As("vn-agent"), ctrl.Options{Scheme: super.Admin.Scheme(), Metrics: server.Options{BindAddress: "0"}})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(vnagent.Setup(t.Context(), mgr, vnagent.Options{Listener: listener, CertDir: running.certDir})).To(Succeed())
	ended := make(chan error, 1)
	go func() { ended <- mgr.Start(t.Context()) }()
	t.Cleanup(func() { g.Expect(<-ended).To(Succeed()) })
}

// metricsTenant starts a tenant whose API server has a front-proxy certificate, pinned as the manager would.
func metricsTenant(t *testing.T, spec infrav1.TenantProfileSpec) *tenant {
	g, ctx, dir, name := NewWithT(t), t.Context(), t.TempDir(), "metrics-"+rand.String(5)
	certs, err := cert.ParseCertsPEM(metricsWriteCertificate(g, dir))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(super.Admin.Create(ctx, &infrav1.TenantProfile{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec})).To(Succeed())
	own := &tenant{Tenant: mapping.Tenant{Name: name, ID: string(uuid.NewUUID())}}
	own.server, err = apiserver.StartWith(apiserver.Options{Flags: map[string]string{
		"proxy-client-cert-file": filepath.Join(dir, "tls.crt"), "proxy-client-key-file": filepath.Join(dir, "tls.key"),
	}})
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() {
		g.Expect(own.end(context.Background())).To(Succeed())
		g.Expect(own.stop()).To(Succeed())
	})
	own.Client = metricsClient(g, own.server)
	g.Expect(own.register(ctx, name)).To(Succeed())
	g.Expect(own.becomeReady(ctx)).To(Succeed())
	pinned := client.RawPatch(types.MergePatchType, []byte(`{"status":{"kubeletClientKeys":["`+pubkeypin.Of(certs[0])+`"]}}`))
	g.Expect(super.Admin.Status().Patch(ctx, own.nestedCluster(), pinned)).To(Succeed())
	return own
}
