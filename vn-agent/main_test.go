package vnagent_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/yaml"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/daemon"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/apiserver"
	vnagent "github.com/clusterapiprovidernested/cluster-api-provider-nested/vn-agent"
)

const (
	agentUser = "vn-agent"
	// The fake kubelet stands for three nodes, one of which reports no statistics.
	firstNode, secondNode, silentNode = "node-1", "node-2", "node-3"
)

// What all tests share: a real API server, a kubelet behind it and an agent before it.
var (
	super    client.Client
	kubelet  = &fakeKubelet{nextLine: make(chan string), hungUp: make(chan struct{}, 1)}
	agentURL string
	certDir  string
	// sent has the headers of the agent's last request for each path of the API server.
	sent sync.Map
	// alpha and beta both have the pod "web" in the namespace "shop".
	alpha, beta *tenant
)

func TestMain(m *testing.M) {
	ctrl.SetLogger(logr.Discard())
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(50 * time.Millisecond)
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M) (err error) {
	server, err := apiserver.StartWith(apiserver.Options{
		CRDDirs: []string{filepath.Join(apiserver.RepoRoot(), "config/crd/bases")},
		Flags:   map[string]string{"kubelet-preferred-address-types": "InternalIP"},
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Stop()) }()
	if certDir, err = os.MkdirTemp("", "vn-agent"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(certDir)) }()
	node := httptest.NewTLSServer(kubelet.handler())
	defer node.Close()
	ctx, stop := context.WithCancel(context.Background())
	defer stop()

	g := NewGomega(func(message string, _ ...int) { panic(errors.New(message)) })
	defer func() {
		if failure := recover(); failure != nil {
			err = fmt.Errorf("setting up: %v", failure)
		}
	}()
	g.SetDefaultEventuallyTimeout(time.Minute)
	g.Expect(v1alpha1.AddToScheme(scheme.Scheme)).To(Succeed())
	super, err = client.New(server.Config, client.Options{})
	g.Expect(err).NotTo(HaveOccurred())
	addNodes(g, node.Listener.Addr().(*net.TCPAddr))
	grantShippedRole(g)
	startAgent(ctx, g, server.Config)
	addTenants(g)
	m.Run()
	return nil
}

func addNodes(g Gomega, address *net.TCPAddr) {
	for _, name := range []string{firstNode, secondNode, silentNode} {
		g.Expect(super.Create(context.Background(), &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Status: corev1.NodeStatus{
				Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: address.IP.String()}},
				DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: int32(address.Port)}},
			},
		})).To(Succeed())
	}
}

func grantShippedRole(g Gomega) {
	text, err := os.ReadFile(filepath.Join(apiserver.RepoRoot(), "config/vn-agent/role.yaml"))
	g.Expect(err).NotTo(HaveOccurred())
	role := &rbacv1.ClusterRole{}
	g.Expect(yaml.UnmarshalStrict(text, role)).To(Succeed())
	g.Expect(super.Create(context.Background(), role)).To(Succeed())
	g.Expect(super.Create(context.Background(), &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: role.Name},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: role.Name},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: agentUser}},
	})).To(Succeed())
}

func startAgent(ctx context.Context, g Gomega, admin *rest.Config) {
	config := rest.CopyConfig(admin)
	config.Impersonate.UserName = agentUser
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return tap{next} })
	mgr, err := ctrl.NewManager(config, ctrl.Options{Metrics: metricsserver.Options{BindAddress: "0"}})
	g.Expect(err).NotTo(HaveOccurred())
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	g.Expect(err).NotTo(HaveOccurred())
	agentURL = "https://" + listener.Addr().String()
	serve(g, newIdentity(g))
	options := vnagent.Options{Listener: listener, CertDir: certDir, Scope: daemon.Scope{Namespace: metav1.NamespaceDefault}}
	options.TLS = daemon.TLS{func(c *tls.Config) { c.MinVersion = tls.VersionTLS13 }}
	g.Expect(vnagent.Setup(ctx, mgr, options)).To(Succeed())
	go func() {
		if err := mgr.Start(ctx); err != nil {
			fmt.Fprintln(os.Stderr, "the agent stopped:", err)
		}
	}()
}

// tap sits between the agent and the API server.
type tap struct{ next http.RoundTripper }

func (t tap) RoundTrip(r *http.Request) (*http.Response, error) {
	sent.Store(r.URL.Path, r.Header.Clone())
	response, err := t.next.RoundTrip(r)
	node, path, proxied := strings.Cut(strings.TrimPrefix(r.URL.Path, "/api/v1/nodes/"), "/proxy/")
	if err != nil || !proxied || response.StatusCode == http.StatusForbidden {
		return response, err
	}
	// The API server has authorised the request, but proxies to no node on loopback. The fake answers in its place.
	answer := httptest.NewRecorder()
	kubelet.report(answer, node, path)
	return answer.Result(), response.Body.Close()
}
