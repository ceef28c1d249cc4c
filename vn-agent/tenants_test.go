package vnagent_test

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/pubkeypin"
)

// identity is a key and a certificate for it. All have the same names, so that only the key tells them apart.
type identity struct {
	key  *ecdsa.PrivateKey
	cert *x509.Certificate
}

func newIdentity(g Gomega) identity {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	g.Expect(err).NotTo(HaveOccurred())
	return identity{key: key}.reissued(g, -time.Hour, time.Hour)
}

// reissued has the same key, and a certificate that is valid between two offsets from now.
func (i identity) reissued(g Gomega, from, until time.Duration) identity {
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "kube-apiserver-kubelet-client", Organization: []string{"system:masters"}},
		NotBefore: time.Now().Add(from), NotAfter: time.Now().Add(until),
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, i.key.Public(), i.key)
	g.Expect(err).NotTo(HaveOccurred())
	i.cert, err = x509.ParseCertificate(der)
	g.Expect(err).NotTo(HaveOccurred())
	return i
}

func (i identity) pem(g Gomega) (certPEM, keyPEM []byte) {
	certPEM, err := cert.EncodeCertificates(i.cert)
	g.Expect(err).NotTo(HaveOccurred())
	keyPEM, err = keyutil.MarshalPrivateKeyToPEM(i.key)
	g.Expect(err).NotTo(HaveOccurred())
	return certPEM, keyPEM
}

// serve makes the identity the agent's, and the only one that new clients trust.
func serve(g Gomega, i identity) {
	certPEM, keyPEM := i.pem(g)
	g.Expect(os.WriteFile(filepath.Join(certDir, "tls.key"), keyPEM, 0o600)).To(Succeed())
	g.Expect(os.WriteFile(filepath.Join(certDir, "tls.crt"), certPEM, 0o600)).To(Succeed())
}

// config connects to the agent. The zero identity presents no certificate.
func (i identity) config(g Gomega) *rest.Config {
	authority, err := os.ReadFile(filepath.Join(certDir, "tls.crt"))
	g.Expect(err).NotTo(HaveOccurred())
	config := &rest.Config{Host: agentURL, TLSClientConfig: rest.TLSClientConfig{CAData: authority}}
	if i.key != nil {
		config.CertData, config.KeyData = i.pem(g)
	}
	return config
}

// open sends the path as it is written, and follows no redirect.
func (i identity) open(g Gomega, method, path string, header http.Header) *http.Response {
	transport, err := rest.TransportFor(i.config(g))
	g.Expect(err).NotTo(HaveOccurred())
	request, err := http.NewRequest(method, agentURL+path, nil)
	g.Expect(err).NotTo(HaveOccurred())
	if header != nil {
		request.Header = header
	}
	response, err := transport.RoundTrip(request)
	g.Expect(err).NotTo(HaveOccurred())
	return response
}

type answer struct {
	Code    int
	Body    string
	Warning string
}

func (i identity) send(g Gomega, method, path string, header http.Header) answer {
	response := i.open(g, method, path, header)
	body, err := io.ReadAll(response.Body)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(response.Body.Close()).To(Succeed())
	return answer{Code: response.StatusCode, Body: string(body), Warning: response.Header.Get("Warning")}
}

func (i identity) get(g Gomega, path string) answer {
	return i.send(g, http.MethodGet, path, nil)
}

// awaitHealth waits until the agent's view of the NestedClusters gives the identity this status.
func (i identity) awaitHealth(g Gomega, code int) {
	g.Eventually(func(g Gomega) int { return i.get(g, "/healthz").Code }).Should(Equal(code))
}

type tenant struct {
	mapping.Tenant
	identity
	object *v1alpha1.NestedCluster
}

func newTenant(g Gomega, namespace, name, id string) *tenant {
	t := &tenant{Tenant: mapping.Tenant{Name: name, ID: id}, identity: newIdentity(g), object: &v1alpha1.NestedCluster{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec:       v1alpha1.NestedClusterSpec{TenantID: id},
	}}
	g.Expect(super.Create(context.Background(), t.object)).To(Succeed())
	t.pin(g, t.identity)
	return t
}

func (t *tenant) pin(g Gomega, identities ...identity) {
	t.object.Status.KubeletClientKeys = nil
	for _, i := range identities {
		t.object.Status.KubeletClientKeys = append(t.object.Status.KubeletClientKeys, pubkeypin.Of(i.cert))
	}
	g.Expect(super.Status().Update(context.Background(), t.object)).To(Succeed())
}

// addPod makes the copy of a pod in the tenant's namespace "shop", whose original has the UID "<tenant>-<name>-uid".
func (t *tenant) addPod(g Gomega, name, node string, edits ...func(*corev1.Pod)) {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: t.Namespace("shop"), Name: name,
			Labels:      map[string]string{keys.Tenant: t.ID, keys.Namespace: "shop", "app": name},
			Annotations: map[string]string{keys.Namespace: "shop", keys.UID: t.Name + "-" + name + "-uid"},
		},
		Spec: corev1.PodSpec{
			NodeName:       node,
			InitContainers: []corev1.Container{{Name: mapping.HelperContainer, Image: "helper"}},
			Containers:     []corev1.Container{{Name: "app", Image: "app"}, {Name: "broken", Image: "app"}},
		},
	}
	for _, edit := range edits {
		edit(pod)
	}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: pod.Namespace}}
	g.Expect(client.IgnoreAlreadyExists(super.Create(context.Background(), namespace))).To(Succeed())
	g.Expect(super.Create(context.Background(), pod)).To(Succeed())
	pod.Status.InitContainerStatuses = []corev1.ContainerStatus{{Name: mapping.HelperContainer}}
	g.Expect(super.Status().Update(context.Background(), pod)).To(Succeed())
	kubelet.pods = append(kubelet.pods, pod)
}

func addTenants(g Gomega) {
	alpha, beta = newTenant(g, "default", "alpha", "alpha-id"), newTenant(g, "default", "beta", "beta-id-0")
	alpha.addPod(g, "web", firstNode)
	alpha.addPod(g, "db", secondNode)
	alpha.addPod(g, "unplaced", "")
	alpha.addPod(g, "dns", firstNode, func(p *corev1.Pod) { delete(p.Annotations, keys.UID) })
	alpha.addPod(g, "unlabelled", firstNode, func(p *corev1.Pod) { delete(p.Labels, keys.Tenant) })
	alpha.addPod(g, "mislabelled", firstNode, func(p *corev1.Pod) { p.Labels[keys.Tenant] = beta.ID })
	alpha.addPod(g, "elsewhere", firstNode, func(p *corev1.Pod) { p.Namespace = "default" })
	beta.addPod(g, "web", firstNode)
	beta.addPod(g, "far", silentNode)
	alpha.awaitHealth(g, http.StatusOK)
	beta.awaitHealth(g, http.StatusOK)
}
