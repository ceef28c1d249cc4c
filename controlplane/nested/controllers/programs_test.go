package controllers

import (
	"crypto/tls"
	"crypto/x509/pkix"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	authenticationv1 "k8s.io/api/authentication/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/pki"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/parts"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/authorizer"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/installed"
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

// TestRealProgramsOutlastTheTenantsRBACAndFollowARevocation starts them again after the tenant has emptied every
// binding but the one that it needs itself.
func TestRealProgramsOutlastTheTenantsRBACAndFollowARevocation(t *testing.T) {
	f := newFixture(t)
	f.create(withScheduler)
	f.settle()
	host := newHost(t, f)
	host.run(names.Etcd, parts.Etcd)
	stopServer := host.run(names.APIServer, parts.Super.ControlPlane())
	connect := func(config *rest.Config) *kubernetes.Clientset {
		config.Host, config.ServerName, config.QPS = "https://127.0.0.1:"+host.ports["6443"], "localhost", -1
		return kubernetes.NewForConfigOrDie(config)
	}
	own, person := connect(f.kubeconfig()), connect(f.kubeconfigAt(names.UserKubeconfig))
	bindings, err := own.RbacV1().ClusterRoleBindings().List(f.ctx, metav1.ListOptions{})
	f.Expect(err).NotTo(HaveOccurred())
	for _, binding := range bindings.Items {
		if binding.Name != "system:controller:certificate-controller" {
			binding.Subjects, binding.Annotations = nil, map[string]string{rbacv1.AutoUpdateAnnotationKey: "false"}
			f.Expect(own.RbacV1().ClusterRoleBindings().Update(f.ctx, &binding, metav1.UpdateOptions{})).Error().NotTo(HaveOccurred())
		}
	}
	stopServer()
	host.run(names.APIServer, parts.Super.ControlPlane())
	host.run(names.ControllerManager, parts.Super.ControlPlane())
	host.run(names.Scheduler, parts.Super.ControlPlane())
	version := f.container(names.APIServer).ReadinessProbe.HTTPGet
	version.Path = "/version"
	f.Expect(host.probe(version)).To(Equal(http.StatusForbidden))
	// Other denied requests do not reach the syncer, so they neither load it nor wait for it.
	anonymous := connect(rest.AnonymousClientConfig(f.kubeconfig())).RESTClient()
	for verb, path := range map[string]string{http.MethodPost: "/readyz", http.MethodGet: "/api/v1/secrets"} {
		f.Expect(anonymous.Verb(verb).AbsPath(path).Do(f.ctx).Error()).To(MatchError(apierrors.IsForbidden, "IsForbidden"))
	}
	f.Expect(host.refusals.Load()).To(BeZero())

	// The administrator has a certificate signed for later.
	keyPEM, err := keyutil.MakeEllipticPrivateKeyPEM()
	f.Expect(err).NotTo(HaveOccurred())
	key, err := keyutil.ParsePrivateKeyPEM(keyPEM)
	f.Expect(err).NotTo(HaveOccurred())
	csr := &certificatesv1.CertificateSigningRequest{ObjectMeta: metav1.ObjectMeta{Name: "spare"}, Spec: certificatesv1.CertificateSigningRequestSpec{
		SignerName: certificatesv1.KubeAPIServerClientSignerName, Usages: []certificatesv1.KeyUsage{certificatesv1.UsageClientAuth},
	}}
	csr.Spec.Request, err = certutil.MakeCSR(key, &pkix.Name{CommonName: user.KubeControllerManager}, nil, nil)
	f.Expect(err).NotTo(HaveOccurred())
	requests := person.CertificatesV1().CertificateSigningRequests()
	csr, err = requests.Create(f.ctx, csr, metav1.CreateOptions{})
	f.Expect(err).NotTo(HaveOccurred())
	csr.Status.Conditions = []certificatesv1.CertificateSigningRequestCondition{{Type: certificatesv1.CertificateApproved, Status: corev1.ConditionTrue}}
	f.Expect(requests.UpdateApproval(f.ctx, csr.Name, csr, metav1.UpdateOptions{})).Error().NotTo(HaveOccurred())
	f.Eventually(func() (_ []byte, err error) {
		csr, err = requests.Get(f.ctx, "spare", metav1.GetOptions{})
		return csr.Status.Certificate, err
	}).ShouldNot(BeEmpty())
	config := f.kubeconfig()
	config.CertData, config.KeyData = csr.Status.Certificate, keyPEM
	spare := connect(config)
	use := func(as *kubernetes.Clientset) error {
		_, err := as.CoreV1().Namespaces().List(f.ctx, metav1.ListOptions{})
		return err
	}
	f.Expect(use(spare)).To(Succeed())

	f.revoke()
	f.settle()
	// As the kubelet does, by a rename.
	path := filepath.Join(host.dirs[names.APIServer], workload.ClientCAFile)
	f.Expect(os.WriteFile(path+".new", f.secret("apiserver-certs").Data[workload.ClientCAFile], 0o600)).To(Succeed())
	f.Expect(os.Rename(path+".new", path)).To(Succeed())
	f.Eventually(use, 2*time.Minute).WithArguments(person).Should(MatchError(apierrors.IsUnauthorized, "IsUnauthorized"))
	f.Expect(use(spare)).To(MatchError(apierrors.IsUnauthorized, "IsUnauthorized"))
	f.Expect(use(own)).To(Succeed())
	f.Expect(use(connect(f.kubeconfigAt(names.UserKubeconfig)))).To(Succeed())
	for _, component := range []string{names.APIServer, names.ControllerManager, names.Scheduler} {
		f.Expect(host.probe(f.container(component).ReadinessProbe.HTTPGet)).To(Equal(http.StatusOK), component)
	}
}

// host runs a control plane's containers as processes.
type host struct {
	*fixture
	t *testing.T
	// ports maps each container port to a free one.
	ports map[string]string
	// dirs has each component's files.
	dirs map[string]string
	// syncer is the address of the syncer's authorizer.
	syncer string
	// refusals counts the reviews for anonymous users that it has not allowed.
	refusals *atomic.Int32
}

func newHost(t *testing.T, f *fixture) host {
	h := host{fixture: f, t: t, ports: map[string]string{}, dirs: map[string]string{}, refusals: &atomic.Int32{}}
	h.syncer = serveAuthorizer(t, f, h.refusals)
	for _, port := range []string{"2379", "2380", "2381", "6443", "10257", "10259"} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		f.Expect(err).NotTo(HaveOccurred())
		defer func() { f.Expect(listener.Close()).To(Succeed()) }()
		h.ports[port] = fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)
	}
	return h
}

func serveAuthorizer(t *testing.T, f *fixture, refusals *atomic.Int32) string {
	serving := &corev1.Secret{}
	f.Expect(f.c.Get(f.ctx, client.ObjectKey{Namespace: installed.Namespace, Name: names.ServingAuthority}, serving)).To(Succeed())
	ca, err := pki.LoadAuthority(pki.FromData(serving.Data), time.Now())
	f.Expect(err).NotTo(HaveOccurred())
	pair, err := ca.Ensure(pki.Pair{}, pki.Leaf{Name: names.Syncer, Hosts: []string{"127.0.0.1"}}, time.Now())
	f.Expect(err).NotTo(HaveOccurred())
	cert, err := tls.X509KeyPair(pair.Cert, pair.Key)
	f.Expect(err).NotTo(HaveOccurred())
	mux := http.NewServeMux()
	mux.HandleFunc(names.AuthorizerPath, func(w http.ResponseWriter, r *http.Request) {
		review, reply := &strings.Builder{}, httptest.NewRecorder()
		r.Body = io.NopCloser(io.TeeReader(r.Body, review))
		authorizer.Review(reply, r)
		if strings.Contains(review.String(), user.Anonymous) && !strings.Contains(reply.Body.String(), `"allowed":true`) {
			refusals.Add(1)
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = reply.Body.WriteTo(w)
	})
	server := httptest.NewUnstartedServer(mux)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{cert}}
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// run starts a component, waits for its probes to pass, and returns a function that stops it.
func (h host) run(component string, part parts.Part) func() {
	dir, container := h.t.TempDir(), h.container(component)
	h.dirs[component] = dir
	pairs := []string{
		names.Host(names.Syncer, installed.Namespace), h.syncer,
		workload.CertificatesDir, dir, "/var/lib/etcd", dir, "//0.0.0.0", "//127.0.0.1",
		h.Host(names.EtcdClient), "127.0.0.1", h.Host(names.APIServerInternal), "127.0.0.1:" + h.ports["6443"],
		"$(POD_NAME)", h.Name(component) + "-0", "$(POD_IP)", "192.0.2.1", // It is advertised, never dialled.
	}
	for name, value := range h.BootstrapInitialCluster().Data {
		pairs = append(pairs, "$("+name+")", strings.ReplaceAll(value, ":2380", ":"+h.ports["2380"]))
	}
	for from, to := range h.ports {
		pairs = append(pairs, ":"+from, ":"+to, "port="+from, "port="+to)
	}
	local := strings.NewReplacer(pairs...)
	for name, content := range h.secret(component + "-certs").Data {
		if name == workload.KubeconfigFile || name == workload.AuthorizerFile || name == workload.AuthorizationFile {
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
		stop()
		if h.t.Failed() {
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
