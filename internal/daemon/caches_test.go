package daemon

import (
	"context"
	"flag"
	"net"
	"net/http"
	"path/filepath"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus/testutil"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache/informertest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/installed"
)

func useKubeconfig(t *testing.T, config *rest.Config) {
	g, path := NewWithT(t), filepath.Join(t.TempDir(), "kubeconfig")
	g.Expect(clientcmd.WriteToFile(api.Config{
		Clusters:       map[string]*api.Cluster{"super": {Server: config.Host, CertificateAuthorityData: config.CAData}},
		AuthInfos:      map[string]*api.AuthInfo{"user": {ClientCertificateData: config.CertData, ClientKeyData: config.KeyData, Impersonate: config.Impersonate.UserName}},
		Contexts:       map[string]*api.Context{"super": {Cluster: "super", AuthInfo: "user"}},
		CurrentContext: "super",
	}, path)).To(Succeed())
	before := flag.Lookup("kubeconfig").Value.String()
	g.Expect(flag.Set("kubeconfig", path)).To(Succeed())
	t.Cleanup(func() { g.Expect(flag.Set("kubeconfig", before)).To(Succeed()) })
}

func freeAddress(g Gomega) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(listener.Close()).To(Succeed())
	return listener.Addr().String()
}

// TestCaches runs a standby with the manager's rights.
func TestCaches(t *testing.T) {
	g, ctx := NewWithT(t), t.Context()
	g.SetDefaultEventuallyTimeout(2 * time.Minute)
	g.SetDefaultEventuallyPollingInterval(50 * time.Millisecond)
	ctrl.SetLogger(logr.Discard())
	provider, err := installed.Start()
	g.Expect(err).NotTo(HaveOccurred())
	defer func() { g.Expect(provider.Stop()).To(Succeed()) }()
	plane := func(name string) *controlplanev1.NestedControlPlane {
		return &controlplanev1.NestedControlPlane{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name}, Spec: controlplanev1.NestedControlPlaneSpec{Version: "v1.34.3"}}
	}
	storeUndecodable := func(name string) {
		g.Expect(provider.Admin.Create(ctx, plane(name))).To(Succeed())
		g.Expect(installed.StoreUndecodable(ctx, provider.Admin, client.ObjectKeyFromObject(plane(name)))).To(Succeed())
	}
	storeUndecodable("before")
	g.Expect(provider.Admin.Create(ctx, &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: installed.Namespace, Name: "test"},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: new("another"), LeaseDurationSeconds: new(int32(3600))},
	})).To(Succeed())

	useKubeconfig(t, provider.As("manager"))
	d := &Daemon{
		name: "test", OwnNamespace: installed.Namespace, RecordsEvents: true, healthAddress: freeAddress(g),
		Election: Election{Enabled: true, LeaseDuration: time.Minute, RenewDeadline: 50 * time.Second, RetryPeriod: time.Second},
	}
	d.metrics.BindAddress = "0"
	mgr, err := d.NewManager(ctrl.Options{Scheme: provider.Admin.Scheme()})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(mgr.GetCache().GetInformer(ctx, plane(""))).NotTo(BeNil())
	running, stop := context.WithCancel(ctx)
	stopped := make(chan error, 1)
	go func() { stopped <- mgr.Start(running) }()
	defer func() { stop(); g.Eventually(stopped).Should(Receive(Succeed())) }()
	readiness := func() (int, error) {
		response, err := http.Get("http://" + d.healthAddress + "/readyz")
		if err != nil {
			return 0, err
		}
		return response.StatusCode, response.Body.Close()
	}
	g.Eventually(readiness).Should(Equal(http.StatusOK))
	g.Expect(mgr.Elected()).NotTo(BeClosed())

	storeUndecodable("during")
	g.Expect(provider.Admin.Create(ctx, plane("good"))).To(Succeed())
	get := func(name string) error {
		// Get waits for the informer, which never syncs if an object fails its list.
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		return mgr.GetClient().Get(ctx, client.ObjectKeyFromObject(plane(name)), plane(name))
	}
	g.Eventually(get).WithArguments("good").Should(Succeed())
	for _, name := range []string{"before", "during"} {
		g.Expect(get(name)).To(And(MatchError(ContainSubstring("spec.rollout.after")), Not(MatchError(apierrors.IsNotFound, "IsNotFound"))))
	}
	var planes controlplanev1.NestedControlPlaneList
	g.Expect(mgr.GetClient().List(ctx, &planes)).To(Succeed())
	g.Expect(planes.Items).To(HaveLen(3), "none may seem deleted")
	series := func() int { return testutil.CollectAndCount(undecodableObjects) }
	g.Eventually(series).Should(Equal(2))
	g.Eventually(func() ([]corev1.Event, error) {
		var events corev1.EventList
		err := provider.Admin.List(ctx, &events, client.MatchingFields{"involvedObject.kind": "NestedControlPlane", "involvedObject.name": "before"})
		return events.Items, err
	}).Should(ContainElement(And(HaveField("Reason", "Undecodable"), HaveField("Message", ContainSubstring("spec.rollout.after")))))

	g.Expect(provider.Admin.Patch(ctx, plane("before"), client.RawPatch(types.MergePatchType, []byte(`{"spec":{"rollout":null}}`)))).To(Succeed())
	g.Eventually(get).WithArguments("before").Should(Succeed())
	g.Eventually(series).Should(Equal(1))

	// The manager may not list these.
	g.Expect(mgr.GetCache().GetInformer(ctx, &corev1.LimitRange{}, cache.BlockUntilSynced(false))).NotTo(BeNil())
	g.Expect(readiness()).To(Equal(http.StatusInternalServerError))
}

func TestAnInformerThatIsRefusedForLongIsNotReady(t *testing.T) {
	g, health := NewWithT(t), &cacheHealth{refusals: map[*toolscache.Reflector]refusal{}}
	reflector := toolscache.NewReflector(&toolscache.ListWatch{}, &corev1.Pod{}, toolscache.NewStore(toolscache.MetaNamespaceKeyFunc), 0)
	ready := func() error { return health.checker(&informertest.FakeInformers{})(new(http.Request)) }
	for range maxRefusals {
		health.watchFailed(t.Context(), reflector, apierrors.NewServiceUnavailable("away"))
	}
	for range maxRefusals {
		g.Expect(ready()).To(Succeed())
		health.watchFailed(t.Context(), reflector, apierrors.NewForbidden(schema.GroupResource{Resource: "pods"}, "", nil))
	}
	g.Expect(ready()).To(MatchError(ContainSubstring("out of date")))
}
