package integration

import (
	"context"
	"encoding/json"
	"net/http/httptest"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	registrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	metricsv1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"
	metricsclient "k8s.io/metrics/pkg/client/clientset/versioned/typed/metrics/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

var metricsAvailable = HaveField("Status.Conditions", ContainElement(HaveField("Status", registrationv1.ConditionTrue)))

// It restarts the syncer, and so is not parallel.
func TestMetricsAPI(t *testing.T) {
	g := NewWithT(t)
	metricsStartAgent(t)
	inSuper := metricsSide(t, metricsClient(g, super.Server))
	pool := map[string]string{"pool": "metrics"}
	g.Expect(addNode(t.Context(), "metrics-node", pool)).To(Succeed())
	defer inSuper.remove(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "metrics-node"}})
	own := metricsTenant(t, infrav1.TenantProfileSpec{PodSecurity: "baseline", Weight: 1, NodePool: infrav1.NodePool{Selector: pool}})
	inTenant, neighbour := metricsSide(t, own), metricsSide(t, metricsClient(g, hardened.server))
	g.Consistently(absent[*registrationv1.APIService](inTenant, metricsAPIName)).Should(BeTrue())

	standIn := &metricsStandIn{}
	source := httptest.NewTLSServer(standIn.handler())
	defer source.Close()
	service, registration := metricsRegistration(source)
	inSuper.create(service, registration)
	defer func() {
		g.Expect(client.IgnoreNotFound(inSuper.Delete(context.Background(), registration))).To(Succeed())
		inSuper.remove(service)
	}()
	await[*registrationv1.APIService](inTenant, metricsAPIName, metricsAvailable)
	metrics := metricsclient.NewForConfigOrDie(own.server.Config)
	discover := func() error {
		_, lists, err := discovery.NewDiscoveryClientForConfigOrDie(own.server.Config).ServerGroupsAndResources()
		if err == nil {
			g.Expect(lists).To(ContainElement(And(HaveField("GroupVersion", "metrics.k8s.io/v1beta1"), HaveField("APIResources", HaveLen(2)))))
		}
		return err
	}
	g.Eventually(func() error { _, err := metrics.NodeMetricses().List(t.Context(), metav1.ListOptions{}); return err }).Should(Succeed())
	g.Eventually(discover).Should(Succeed())

	t.Run("pods", func(t *testing.T) { metricsCheckPods(t, own, metrics) })
	t.Run("nodes", func(t *testing.T) {
		g, nodes := NewWithT(t), metrics.NodeMetricses()
		g.Expect(nodes.List(t.Context(), metav1.ListOptions{})).To(HaveField("Items", ConsistOf(HaveField("Name", "metrics-node"))))
		g.Expect(nodes.Get(t.Context(), "metrics-node", metav1.GetOptions{})).To(HaveField("Usage", HaveLen(2)))
		_, err := nodes.Get(t.Context(), "node-1", metav1.GetOptions{})
		g.Expect(err).To(Satisfy(apierrors.IsNotFound))
	})
	t.Run("a key that is not pinned gets discovery and no more", func(t *testing.T) {
		await[*registrationv1.APIService](metricsSide(t, neighbour.Client), metricsAPIName, metricsAvailable)
		NewWithT(t).Eventually(func() error {
			_, err := metricsclient.NewForConfigOrDie(hardened.server.Config).PodMetricses("").List(t.Context(), metav1.ListOptions{})
			return err
		}).Should(Satisfy(apierrors.IsUnauthorized))
	})
	t.Run("an outage in the super cluster leaves discovery whole", func(t *testing.T) {
		g := NewWithT(t)
		standIn.down.Store(true)
		defer standIn.down.Store(false)
		_, err := metrics.PodMetricses("").List(t.Context(), metav1.ListOptions{})
		g.Expect(err).To(And(Satisfy(apierrors.IsServiceUnavailable), Not(MatchError(ContainSubstring("secret")))))
		g.Expect(discover()).To(Succeed())
	})

	// A deleted registration comes back, and one that the tenant has made its own stays so.
	deleted := await[*registrationv1.APIService](inTenant, metricsAPIName)
	inTenant.remove(deleted)
	await[*registrationv1.APIService](inTenant, metricsAPIName, HaveField("UID", Not(Equal(deleted.UID))), metricsAvailable)
	await[*rbacv1.ClusterRole](inTenant, "nested:metrics-reader")
	theirService, theirs := metricsRegistration(source)
	inTenant.create(theirService)
	change(inTenant, metricsAPIName, func(api *registrationv1.APIService) { api.Spec = theirs.Spec })
	g.Eventually(absent[*corev1.Service](inTenant, names.TenantMetrics)).Should(BeTrue())

	inSuper.remove(registration)
	g.Eventually(absent[*registrationv1.APIService](neighbour, metricsAPIName)).Should(BeTrue())
	g.Eventually(absent[*corev1.Service](neighbour, names.TenantMetrics)).Should(BeTrue())
	g.Eventually(absent[*rbacv1.ClusterRole](neighbour, "nested:metrics-reader")).Should(BeTrue())
	g.Consistently(get[*registrationv1.APIService](inTenant, metricsAPIName)).Should(HaveField("Spec", theirs.Spec))
}

func metricsCheckPods(t *testing.T, own *tenant, metrics *metricsclient.MetricsV1beta1Client) {
	s, other, neighbour := newSpace(t, own), newSpace(t, own), newSpace(t, hardened)
	for in, pods := range map[*space][]string{s: {"web", "db"}, other: {"web"}, neighbour: {"web"}} {
		for _, name := range pods {
			pod := in.pod(name)
			pod.Labels = map[string]string{"app": name}
			in.inTenant.create(pod)
			await[*corev1.Pod](in.inSuper, name)
		}
	}
	// Like the tenant's DNS, it has the tenant's label and no inTenant.
	ours := s.pod("ours")
	ours.Namespace, ours.Labels = s.inSuper.namespace, map[string]string{keys.Tenant: own.ID}
	s.inSuper.create(ours)

	here := s.inTenant.namespace
	list := func(namespace string, options metav1.ListOptions) (found []string, err error) {
		all, err := metrics.PodMetricses(namespace).List(s.ctx, options)
		for _, item := range all.Items {
			found = append(found, item.Namespace+"/"+item.Name)
		}
		return found, err
	}
	s.Expect(list("", metav1.ListOptions{})).To(ConsistOf(here+"/db", here+"/web", other.inTenant.namespace+"/web"))
	s.Expect(list(here, metav1.ListOptions{})).To(HaveExactElements(here+"/db", here+"/web"))
	s.Expect(list(here, metav1.ListOptions{LabelSelector: "app in (web)"})).To(ConsistOf(here + "/web"))
	s.Expect(list("", metav1.ListOptions{FieldSelector: "metadata.name=web,metadata.namespace=" + here})).To(ConsistOf(here + "/web"))
	s.Expect(list("", metav1.ListOptions{LabelSelector: keys.Tenant})).To(BeEmpty())
	s.Expect(list(neighbour.inSuper.namespace, metav1.ListOptions{})).To(BeEmpty())
	for _, bad := range []metav1.ListOptions{{LabelSelector: "a in"}, {FieldSelector: "spec.nodeName=x"}} {
		s.Expect(list(here, bad)).Error().To(Satisfy(apierrors.IsBadRequest))
	}
	s.Expect(metrics.PodMetricses(here).Watch(s.ctx, metav1.ListOptions{})).Error().To(Satisfy(apierrors.IsMethodNotSupported))

	web, err := metrics.PodMetricses(here).Get(s.ctx, "web", metav1.GetOptions{})
	s.Expect(err).NotTo(HaveOccurred())
	s.Expect(web.Labels).To(Equal(map[string]string{"app": "web"}))
	s.Expect(web.Containers).To(ConsistOf(Satisfy(func(c metricsv1.ContainerMetrics) bool {
		return c.Name == "main" && c.Usage.Cpu().MilliValue() == 100
	})))
	_, err = metrics.PodMetricses(here).Get(s.ctx, "ours", metav1.GetOptions{})
	s.Expect(err).To(Satisfy(apierrors.IsNotFound))

	body, err := metrics.RESTClient().Get().Namespace(here).Resource("pods").Name("web").
		SetHeader("Accept", "application/json;as=Table;v=v1;g=meta.k8s.io").DoRaw(s.ctx)
	s.Expect(err).NotTo(HaveOccurred())
	var table metav1.Table
	s.Expect(json.Unmarshal(body, &table)).To(Succeed())
	s.Expect(table.Rows).To(ConsistOf(HaveField("Cells", HaveExactElements("web", "100m", "64Mi", "15s"))))
}
