package controllers

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/parts"
)

// TestRealProgramsAcceptTheirFlagsAndFiles runs each container's command as a process, with its Secret as a folder and
// loopback ports for its addresses.
func TestRealProgramsAcceptTheirFlagsAndFiles(t *testing.T) {
	f := newFixture(t)
	f.create(withScheduler)
	f.change("{audit: {}}")
	f.settle()
	host := newHost(t, f)
	host.run(names.Etcd, parts.Etcd)
	stopServer := host.run(names.APIServer, parts.Super.ControlPlane())
	host.run(names.ControllerManager, parts.Super.ControlPlane())
	host.run(names.Scheduler, parts.Super.ControlPlane())

	config := f.kubeconfig()
	config.Host, config.ServerName = "https://127.0.0.1:"+host.ports["6443"], f.Host(names.APIServer)
	tenant, err := kubernetes.NewForConfig(config)
	f.Expect(err).NotTo(HaveOccurred())
	var token *authenticationv1.TokenRequest
	f.Eventually(func() (err error) {
		token, err = tenant.CoreV1().ServiceAccounts("default").CreateToken(f.ctx, "default", &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
		return err
	}).Should(Succeed(), "the controller manager makes the default ServiceAccount")

	f.patch(f.controlPlane(), `{"spec":{"serviceAccountIssuer":"https://issuer.example/demo"}}`)
	f.settle()
	stopServer()
	host.run(names.APIServer, parts.Super.ControlPlane())
	f.Eventually(func() ([]byte, error) {
		return tenant.RESTClient().Get().AbsPath("/.well-known/openid-configuration").DoRaw(f.ctx)
	}).Should(ContainSubstring(`"issuer":"https://issuer.example/demo","jwks_uri":"https://issuer.example/demo/openid/v1/jwks"`))
	review := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token.Status.Token}}
	f.Expect(tenant.AuthenticationV1().TokenReviews().Create(f.ctx, review, metav1.CreateOptions{})).To(HaveField("Status.Authenticated", true))
}

// host runs a control plane's containers as processes.
type host struct {
	*fixture
	t *testing.T
	// ports maps each container port to a free one.
	ports map[string]string
}

func newHost(t *testing.T, f *fixture) host {
	h := host{fixture: f, t: t, ports: map[string]string{}}
	for _, port := range []string{"2379", "2380", "2381", "6443", "10257", "10259"} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		f.Expect(err).NotTo(HaveOccurred())
		defer func() { f.Expect(listener.Close()).To(Succeed()) }()
		h.ports[port] = fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)
	}
	return h
}

// run starts a component, waits for its probes to pass, and returns a function that stops it.
func (h host) run(component string, part parts.Part) func() {
	dir, container := h.t.TempDir(), h.container(component)
	pairs := []string{
		workload.CertificatesDir, dir, "/var/lib/etcd", dir, "//0.0.0.0", "//127.0.0.1",
		h.Host(names.EtcdClient), "127.0.0.1", h.Host(names.APIServerInternal), "127.0.0.1:" + h.ports["6443"],
		"$(POD_NAME)", h.Name(component) + "-0", "$(POD_IP)", "192.0.2.1", // It is advertised, never dialled.
	}
	for name, value := range h.Founding().Data {
		pairs = append(pairs, "$("+name+")", strings.ReplaceAll(value, ":2380", ":"+h.ports["2380"]))
	}
	for from, to := range h.ports {
		pairs = append(pairs, ":"+from, ":"+to, "port="+from, "port="+to)
	}
	local := strings.NewReplacer(pairs...)
	for name, content := range h.secret(component + "-certs").Data {
		if name == workload.KubeconfigFile {
			content = []byte(local.Replace(string(content)))
		}
		h.Expect(os.WriteFile(filepath.Join(dir, name), content, 0o600)).To(Succeed())
	}
	var args []string
	for _, arg := range container.Args {
		args = append(args, local.Replace(arg))
	}
	if component != names.Etcd {
		args = append(args, "--bind-address=127.0.0.1")
	}

	cache, err := parts.OpenHere(os.Stderr)
	h.Expect(err).NotTo(HaveOccurred())
	program, err := cache.Program(h.ctx, part, container.Command[0])
	h.Expect(err).NotTo(HaveOccurred())
	log := &strings.Builder{}
	cmd := exec.CommandContext(h.ctx, program, args...)
	cmd.Stderr = log
	h.Expect(cmd.Start()).To(Succeed())
	stop := func() { _, _ = cmd.Process.Kill(), cmd.Wait() }
	h.t.Cleanup(func() {
		if stop(); h.t.Failed() {
			h.t.Logf("The end of %s's log:\n%s", component, log.String()[max(0, log.Len()-3000):])
		}
	})
	for _, probe := range []*corev1.Probe{container.StartupProbe, container.LivenessProbe} {
		h.Eventually(h.probe).WithArguments(probe.HTTPGet).Should(Equal(http.StatusOK), component)
	}
	return stop
}

// probe asks as the kubelet does: with no credentials, and trusting any certificate.
func (h host) probe(get *corev1.HTTPGetAction) (int, error) {
	scheme := "http"
	if get.Scheme == corev1.URISchemeHTTPS {
		scheme = "https"
	}
	kubelet := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}}
	response, err := kubelet.Get(scheme + "://127.0.0.1:" + h.ports[get.Port.String()] + get.Path)
	if err != nil {
		return 0, err
	}
	return response.StatusCode, response.Body.Close()
}
