package main

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	dto "github.com/prometheus/client_model/go"
	"github.com/spf13/pflag"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/utils/clock"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	capiyaml "sigs.k8s.io/cluster-api/util/yaml"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	controlplane "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/daemon"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/apiserver"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/installed"
)

// TestManager runs the whole program, limited to one namespace, with its shipped arguments and rights.
func TestManager(t *testing.T) {
	g := NewWithT(t)
	g.SetDefaultEventuallyTimeout(time.Minute)
	g.SetDefaultEventuallyPollingInterval(50 * time.Millisecond)
	ctrl.SetLogger(logr.Discard())
	provider, err := installed.Start()
	g.Expect(err).NotTo(HaveOccurred())
	defer func() { g.Expect(provider.Stop()).To(Succeed()) }()
	get := func(namespace, name string, obj client.Object) error {
		return provider.Admin.Get(t.Context(), client.ObjectKey{Namespace: namespace, Name: name}, obj)
	}

	deployment := &appsv1.Deployment{}
	g.Expect(get(installed.Namespace, "nested-manager", deployment)).To(Succeed())
	d := daemon.New("nested-manager")
	d.OwnNamespace = installed.Namespace
	g.Expect(pflag.CommandLine.Parse(append(deployment.Spec.Template.Spec.Containers[0].Args,
		"--kubeconfig="+writeKubeconfig(t, provider), "--namespace=default", "--health-addr=127.0.0.1:0", "--diagnostics-address=127.0.0.1:0"))).To(Succeed())
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	stopped := make(chan error, 1)
	go func() {
		stopped <- run(ctx, d, controlplane.Options{Scope: d.Scope, OwnNamespace: d.OwnNamespace, Concurrency: 1, Clock: clock.RealClock{}, ImageRegistry: "mirror.example/k8s"})
	}()

	g.Eventually(get).WithArguments("", "trusted", &infrav1.TenantProfile{}).Should(Succeed())
	secret := &corev1.Secret{}
	g.Expect(get(installed.Namespace, "nested-vn-agent-tls", secret)).To(Succeed())
	g.Expect(provider.Admin.Delete(ctx, secret)).To(Succeed())
	g.Eventually(get).WithArguments(installed.Namespace, secret.Name, secret).Should(Succeed())

	createFromTemplate(t, provider.Admin)
	etcd := &appsv1.StatefulSet{}
	g.Eventually(get).WithArguments("default", "demo-etcd", etcd).Should(Succeed())
	g.Expect(etcd.Spec.Template.Spec.Containers[0].Image).To(HavePrefix("mirror.example/k8s/etcd:"))
	nested := &infrav1.NestedCluster{}
	g.Eventually(func() ([]string, error) {
		err := get("default", "demo", nested)
		return nested.Status.KubeletClientKeys, err
	}).Should(HaveLen(2))
	exported := func() ([]*dto.MetricFamily, error) { return metrics.Registry.Gather() }
	g.Eventually(exported).Should(ContainElement(And(
		HaveField("GetName()", "nested_certificate_expiration_timestamp_seconds"),
		HaveField("Metric", And(HaveLen(2), HaveEach(And(
			HaveField("Label", ContainElement(HaveField("GetValue()", "default/demo"))),
			HaveField("Gauge.GetValue()", BeNumerically(">", time.Now().AddDate(0, 11, 0).Unix())),
		)))),
	)))

	cancel()
	g.Eventually(stopped).Should(Receive(Succeed()))
	lease := &coordinationv1.Lease{}
	g.Expect(get(installed.Namespace, "nested-manager", lease)).To(Succeed())
	g.Expect(lease.Spec.HolderIdentity).To(HaveValue(BeEmpty()))
}

func writeKubeconfig(t *testing.T, provider *installed.Provider) string {
	config, path := provider.As("manager"), filepath.Join(t.TempDir(), "kubeconfig")
	NewWithT(t).Expect(clientcmd.WriteToFile(api.Config{
		Clusters:       map[string]*api.Cluster{"super": {Server: config.Host, CertificateAuthorityData: config.CAData}},
		AuthInfos:      map[string]*api.AuthInfo{"manager": {ClientCertificateData: config.CertData, ClientKeyData: config.KeyData, Impersonate: config.Impersonate.UserName}},
		Contexts:       map[string]*api.Context{"super": {Cluster: "super", AuthInfo: "manager"}},
		CurrentContext: "super",
	}, path)).To(Succeed())
	return path
}

// createFromTemplate creates the shipped template's objects, linked as Cluster API would.
func createFromTemplate(t *testing.T, c client.Client) {
	g := NewWithT(t)
	template, err := os.ReadFile(filepath.Join(apiserver.RepoRoot(), "templates/cluster-template.yaml"))
	g.Expect(err).NotTo(HaveOccurred())
	values := map[string]string{"CLUSTER_NAME": "demo", "KUBERNETES_VERSION": "v1.34.3"}
	objects, err := capiyaml.ToUnstructured([]byte(os.Expand(string(template), func(variable string) string {
		name, fallback, _ := strings.Cut(variable, ":=")
		return cmp.Or(values[name], fallback)
	})))
	g.Expect(err).NotTo(HaveOccurred())
	var owners []metav1.OwnerReference
	for i := range objects {
		obj := &objects[i]
		obj.SetNamespace("default")
		obj.SetOwnerReferences(owners)
		g.Expect(c.Create(t.Context(), obj)).To(Succeed())
		if obj.GetKind() == "Cluster" {
			owners = []metav1.OwnerReference{{APIVersion: clusterv1.GroupVersion.String(), Kind: "Cluster", Name: obj.GetName(), UID: obj.GetUID()}}
		}
	}
}
