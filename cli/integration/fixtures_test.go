package integration_test

import (
	"context"
	"net/url"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"golang.org/x/text/encoding/unicode"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
)

// readyTenant creates the tenant "demo", whose API server is the super cluster's own. It also creates the super namespace
// for the tenant's namespace that has the name of the user's.
func (u *user) readyTenant() (id, superNamespace string) {
	id = u.namespace + "-id"
	u.succeeds("create", "demo", "--tenant-id", id)
	u.setConditions(&clusterv1.Cluster{}, isTrue("Available"))
	u.setConditions(&infrav1.NestedCluster{}, isTrue("Ready"))
	config, err := clientcmd.LoadFromFile(u.kubeconfig)
	u.Expect(err).NotTo(HaveOccurred())
	text, err := clientcmd.Write(*config)
	u.Expect(err).NotTo(HaveOccurred())
	u.storeKubeconfig(text)
	server, err := url.Parse(admin.Host)
	u.Expect(err).NotTo(HaveOccurred())
	u.network, superNamespace = map[string]string{server.Host: server.Host}, mapping.Tenant{Name: "demo", ID: id}.Namespace(u.namespace)
	u.Expect(super.Create(u.ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: superNamespace, Labels: map[string]string{keys.Tenant: id}, Annotations: map[string]string{keys.Namespace: u.namespace},
	}})).To(Succeed())
	return id, superNamespace
}

func (u *user) pod(meta metav1.ObjectMeta) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: meta, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "c", Image: "i", Resources: corev1.ResourceRequirements{
		Requests: corev1.ResourceList{"cpu": resource.MustParse("250m"), "memory": resource.MustParse("64Mi")},
	}}}}}
	u.Expect(super.Create(u.ctx, pod)).To(Succeed())
	return pod
}

func copyMeta(id, namespace, name, uid string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{keys.Tenant: id}, Annotations: map[string]string{keys.UID: uid}}
}

func (u *user) cell(id string, pod *corev1.Pod) *infrav1.Cell {
	cell := &infrav1.Cell{ObjectMeta: metav1.ObjectMeta{Name: string(pod.UID)}, Spec: infrav1.CellSpec{
		Class: "a", TenantID: id, Pod: infrav1.CellPod{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID},
	}}
	u.Expect(super.Create(u.ctx, cell)).To(Succeed())
	cell.Status = infrav1.CellStatus{Instance: &infrav1.CellInstance{ID: "i"}, Launch: &infrav1.CellLaunch{
		Token: "t", Time: metav1.Now(), Type: "t", Architecture: "amd64", Zone: "z", Subnet: "s", Market: infrav1.Spot, Price: "0.0105", DiskGiB: 8,
	}}
	u.Expect(super.Status().Update(u.ctx, cell)).To(Succeed())
	return cell
}

// words makes a table's lines easy to compare.
func words(text string) (lines []string) {
	for line := range strings.Lines(text) {
		lines = append(lines, strings.Join(strings.Fields(line), " "))
	}
	return lines
}

// deploy makes a provider's Deployment, for as long as the test lasts.
func (u *user) deploy(t *testing.T, name, provider string) *appsv1.Deployment {
	labels := map[string]string{clusterv1.ProviderNameLabel: provider}
	d := &appsv1.Deployment{ObjectMeta: u.meta(name), Spec: appsv1.DeploymentSpec{Selector: &metav1.LabelSelector{MatchLabels: labels}}}
	d.Labels, d.Spec.Template.Labels, d.Spec.Template.Spec.Containers = labels, labels, []corev1.Container{{Name: "manager", Image: "localhost:5000/a:v1.2.3"}}
	u.Expect(super.Create(u.ctx, d)).To(Succeed())
	t.Cleanup(func() { u.Expect(super.Delete(context.Background(), d)).To(Succeed()) })
	return d
}

// asPowerShellSaves returns the text as the > of Windows PowerShell writes it: in UTF-16, with a byte order mark and CRLF.
func (u *user) asPowerShellSaves(text string) string {
	saved, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n"))
	u.Expect(err).NotTo(HaveOccurred())
	return saved
}

func (u *user) controlPlane(name string) *controlplanev1.NestedControlPlane {
	cp := &controlplanev1.NestedControlPlane{}
	u.read(name, cp)
	return cp
}
