package integration_test

import (
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

// The addresses of a tenant. They are only ever given to the user's dialer.
const ownAddress, firstAlternate, secondAlternate = "own.test:6443", "127.0.0.1:1", "127.0.0.1:2"

// listen starts a server under a CA of its own, and returns its address and that CA.
func listen(t *testing.T, clusterIP string) (string, []byte) {
	g := NewWithT(t)
	certPEM, keyPEM, err := cert.GenerateSelfSignedCertKey("own.test", []net.IP{net.IPv4(127, 0, 0, 1), net.ParseIP(clusterIP)}, nil)
	g.Expect(err).NotTo(HaveOccurred())
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	g.Expect(err).NotTo(HaveOccurred())
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }))
	server.TLS, server.Config.ErrorLog = &tls.Config{Certificates: []tls.Certificate{pair}}, log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.Listener.Addr().String(), certPEM
}

func (u *user) storeKubeconfig(value []byte) {
	u.Expect(super.Create(u.ctx, &corev1.Secret{ObjectMeta: u.meta("demo-kubeconfig"), Data: map[string][]byte{"value": value}})).To(Succeed())
}

func TestKubeconfigNamesTheFirstEndpointThatAnswers(t *testing.T) {
	u := newUser(t)
	service := &corev1.Service{ObjectMeta: u.meta("demo-apiserver"), Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 6443}}}}
	service.Labels = map[string]string{keys.Component: "apiserver", clusterv1.ClusterNameLabel: "demo"}
	service.Annotations = map[string]string{keys.AlternateEndpoints: "http://" + firstAlternate + ",https://" + firstAlternate + ", https://" + secondAlternate}
	u.Expect(super.Create(u.ctx, service)).To(Succeed())
	clusterIP := service.Spec.ClusterIP + ":6443"
	tenant, authority := listen(t, service.Spec.ClusterIP)
	stranger, _ := listen(t, service.Spec.ClusterIP)
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	u.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { _ = silent.Close() })

	kubeconfigFor := func(address string) string {
		text, err := clientcmd.Write(api.Config{
			Clusters:       map[string]*api.Cluster{"demo": {Server: "https://" + address, CertificateAuthorityData: authority}},
			AuthInfos:      map[string]*api.AuthInfo{"admin": {Token: "token"}},
			Contexts:       map[string]*api.Context{"admin@demo": {Cluster: "demo", AuthInfo: "admin"}},
			CurrentContext: "admin@demo",
		})
		u.Expect(err).NotTo(HaveOccurred())
		return string(text)
	}
	u.storeKubeconfig([]byte(kubeconfigFor(ownAddress)))

	for want, network := range map[string]map[string]string{
		ownAddress:      {ownAddress: tenant, firstAlternate: tenant, clusterIP: tenant},
		firstAlternate:  {ownAddress: silent.Addr().String(), firstAlternate: tenant, secondAlternate: tenant, clusterIP: tenant},
		secondAlternate: {ownAddress: stranger, firstAlternate: stranger, secondAlternate: tenant},
		clusterIP:       {clusterIP: tenant},
	} {
		u.network = network
		out, errOut := u.succeeds("kubeconfig", "demo")
		u.Expect(out).To(Equal(kubeconfigFor(want)))
		u.Expect(errOut).To(BeEmpty())
	}

	u.network = map[string]string{ownAddress: stranger}
	out, errOut := u.succeeds("kubeconfig", "demo", "--context", "the super", "--local-port", "9443")
	u.Expect(out).To(Equal(kubeconfigFor("127.0.0.1:9443")))
	u.Expect(errOut).To(ContainSubstring("unknown authority"))
	u.Expect(errOut).To(HaveSuffix(" '--context=the super' port-forward -n " + u.namespace + " service/demo-apiserver 9443:6443\n"))

	u.Expect(super.Delete(u.ctx, service)).To(Succeed())
	out, errOut = u.succeeds("kubeconfig", "demo")
	u.Expect(out).To(Equal(kubeconfigFor(ownAddress)))
	u.Expect(errOut).To(HavePrefix(`Warning: tenant "demo" does not answer`))
}

func TestKubeconfigSaysWhyThereIsNone(t *testing.T) {
	u := newUser(t)
	u.Expect(u.fails("kubeconfig", "demo")).To(ContainSubstring(`tenant "demo" not found`))
	u.succeeds("create", "demo")
	u.setConditions(&controlplanev1.NestedControlPlane{}, isFalse("EtcdAvailable", "Crashing", "the disk is full"))
	u.Expect(u.fails("kubeconfig", "demo")).To(MatchRegexp("has no kubeconfig yet.*the disk is full"))
	u.storeKubeconfig(nil)
	u.Expect(u.fails("kubeconfig", "demo")).To(ContainSubstring(`the Secret "demo-kubeconfig" holds no kubeconfig`))
}
