//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/pki"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/certs"
)

func TestAControlPlaneThatWasStartedByHandRunsPods(t *testing.T) {
	t.Parallel()
	g, ctx, dir := NewWithT(t), t.Context(), t.TempDir()
	meta := metav1.ObjectMeta{Namespace: superNamespace(t), Name: "by-hand", Labels: map[string]string{"cluster.x-k8s.io/cluster-name": "stray"}}
	service := &corev1.Service{ObjectMeta: meta, Spec: corev1.ServiceSpec{Selector: meta.Labels, Ports: []corev1.ServicePort{{Port: 443, TargetPort: intstr.FromInt32(6443)}}}}
	g.Expect(super.Create(ctx, service)).To(Succeed())
	files := handMadeFiles(t, service.Spec.ClusterIP)
	g.Expect(super.Create(ctx, &corev1.Secret{ObjectMeta: meta, Data: files})).To(Succeed())
	pod := handMadePod(t, meta)
	g.Eventually(func() error { return super.Create(ctx, pod) }).Should(Succeed())
	for _, name := range []string{"admin.conf", "client.crt"} {
		g.Expect(os.WriteFile(filepath.Join(dir, name), files[name], 0o600)).To(Succeed())
	}

	g.Eventually(super.kubectl).WithArguments(ctx, "--kubeconfig", filepath.Join(dir, "admin.conf"), "--request-timeout=2s", "get", "--raw=/readyz").Should(Equal("ok"))
	g.Expect(super.kubectl(ctx, "nested", "adopt", "stray", "-n", meta.Namespace, "--from", filepath.Join(dir, "admin.conf"), "--service", service.Name,
		"--kubelet-client-certificate", filepath.Join(dir, "client.crt"), "--wait", "--timeout=5m")).To(ContainSubstring("adopted"))
	stray, err := openTenant(ctx, meta.Namespace, "stray")
	g.Expect(err).NotTo(HaveOccurred())
	t.Run("pod", func(t *testing.T) {
		s := newSpace(t, stray)
		s.start(s.pod("hello", agnhost, `until curl -sSf -m 20 --cacert /var/run/secrets/kubernetes.io/serviceaccount/ca.crt https://kubernetes.default.svc/readyz; do sleep 1; done; echo`))
		s.Eventually(s.logs("hello", corev1.PodLogOptions{})).Should(HaveSuffix("ok\n"))
	})

	g.Expect(deleteTenant(ctx, meta.Namespace, "stray")).To(Succeed())
	g.Eventually(super.kubectl).WithArguments(ctx, "get", "secrets,pods", "-n", meta.Namespace, "-o", "name").Should(Equal("secret/by-hand\npod/by-hand\n"))
}

func handMadeFiles(t *testing.T, address string) map[string][]byte {
	g, serving := NewWithT(t), &corev1.Secret{}
	g.Expect(super.Get(t.Context(), client.ObjectKey{Namespace: providerNamespace, Name: names.ServingAuthority}, serving)).To(Succeed())
	ca, err := certs.NewAuthority("by-hand")
	g.Expect(err).NotTo(HaveOccurred())
	server, serverErr := ca.Issue(certs.Subject{Name: "server", Hosts: []string{address, "127.0.0.1", "kubernetes.default.svc"}})
	admin, adminErr := ca.Issue(certs.Subject{Name: "admin", Groups: []string{"system:masters"}})
	kubelet, kubeletErr := ca.Issue(certs.Subject{Name: "kubelet-client"})
	tokens, tokensErr := pki.NewTokenKey()
	kubeconfig, err := clientcmd.Write(api.Config{
		Clusters:  map[string]*api.Cluster{"c": {Server: "https://" + address, CertificateAuthorityData: ca.Cert}},
		AuthInfos: map[string]*api.AuthInfo{"u": {ClientCertificateData: admin.Cert, ClientKeyData: admin.Key}},
		Contexts:  map[string]*api.Context{"x": {Cluster: "c", AuthInfo: "u"}}, CurrentContext: "x",
	})
	g.Expect([]error{serverErr, adminErr, kubeletErr, tokensErr, err}).To(HaveEach(Succeed()))
	return map[string][]byte{
		"ca.crt": ca.Cert, "server.crt": server.Cert, "server.key": server.Key, "client.crt": kubelet.Cert, "client.key": kubelet.Key,
		"sa.key": tokens.Key, "admin.conf": kubeconfig, "nested-ca.crt": serving.Data["tls.crt"],
	}
}

// handMadePod has the least that a control plane needs, and the flags of docs/adopting.md as they are written there.
func handMadePod(t *testing.T, meta metav1.ObjectMeta) *corev1.Pod {
	g, ranges := NewWithT(t), &networkingv1.ServiceCIDR{}
	g.Expect(super.Get(t.Context(), client.ObjectKey{Name: "kubernetes"}, ranges)).To(Succeed())
	page, err := os.ReadFile("../../docs/adopting.md")
	g.Expect(err).NotTo(HaveOccurred())
	documented := func(program string) string {
		flags := regexp.MustCompile(`(?m)^` + program + ` \.\.\.((?:\n  --.*)+)`).FindSubmatch(page)
		g.Expect(flags).NotTo(BeNil())
		return strings.ReplaceAll(string(flags[1]), "SUPER_RANGE", ranges.Spec.CIDRs[0])
	}
	images := workload.Images(names.DefaultVersion)
	container := func(image, line string) corev1.Container {
		command := strings.Fields(line)
		return corev1.Container{
			Name: command[0], Image: image, Command: command, WorkingDir: "/pki",
			VolumeMounts: []corev1.VolumeMount{{Name: "pki", MountPath: "/pki"}, {Name: "data", MountPath: "/data"}},
		}
	}
	return &corev1.Pod{ObjectMeta: meta, Spec: corev1.PodSpec{
		AutomountServiceAccountToken: new(false), TerminationGracePeriodSeconds: new(int64(1)),
		Containers: []corev1.Container{
			container(images[0], "etcd --data-dir=/data/etcd"),
			container(images[1], `kube-apiserver --etcd-servers=http://127.0.0.1:2379 --authorization-mode=RBAC --client-ca-file=ca.crt
				--tls-cert-file=server.crt --tls-private-key-file=server.key --service-account-issuer=https://kubernetes.default.svc
				--service-account-key-file=sa.key --service-account-signing-key-file=sa.key`+documented("kube-apiserver")),
			container(images[2], `kube-controller-manager --kubeconfig=admin.conf --master=https://127.0.0.1:6443 --secure-port=0 --leader-elect=false
				--service-account-private-key-file=sa.key --flex-volume-plugin-dir=/data/flex`+documented("kube-controller-manager")),
		},
		Volumes: []corev1.Volume{
			{Name: "pki", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: meta.Name}}},
			{Name: "data", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}},
		},
	}}
}
