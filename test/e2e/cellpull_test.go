//go:build e2e

package e2e

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/topology"
)

// privateRegistry serves the sandbox's Docker Hub images to one user, and returns its address and its CA.
func privateRegistry(t *testing.T, user, password string) (host, ca string) {
	g := NewWithT(t)
	certificate, key, err := cert.GenerateSelfSignedCertKey(topology.Hub.String(), nil, nil)
	g.Expect(err).NotTo(HaveOccurred())
	pair, err := tls.X509KeyPair(certificate, key)
	g.Expect(err).NotTo(HaveOccurred())
	listener, err := net.Listen("tcp", net.JoinHostPort(topology.Hub.String(), "0"))
	g.Expect(err).NotTo(HaveOccurred())
	store := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(&url.URL{Scheme: "http", Host: topology.Registry.String()})
		r.Out.URL.RawQuery = "ns=docker.io"
	}}
	server := &httptest.Server{Listener: listener, TLS: &tls.Config{Certificates: []tls.Certificate{pair}}, Config: &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if u, p, _ := r.BasicAuth(); u != user || p != password {
				w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			store.ServeHTTP(w, r)
		}),
	}}
	server.StartTLS()
	t.Cleanup(server.Close)
	return listener.Addr().String(), string(certificate)
}

func TestACellPullsWithItsPodsSecretAndItsClassesCA(t *testing.T) {
	t.Parallel()
	red, _ := sharedTenants(t)
	s := newSpace(t, red)
	host, ca := privateRegistry(t, "reader", "swordfish")
	shipped, err := read(s.ctx, super, &infrav1.CellClass{ObjectMeta: metav1.ObjectMeta{Name: infrav1.DefaultCellClass}})()
	s.Expect(err).NotTo(HaveOccurred())
	class := &infrav1.CellClass{ObjectMeta: metav1.ObjectMeta{Name: s.namespace}, Spec: shipped.Spec}
	class.Spec.Registries = append(class.Spec.Registries, infrav1.CellRegistry{Host: host, CA: ca})
	s.Expect(super.Create(s.ctx, class)).To(Succeed())
	t.Cleanup(func() {
		s.Expect(super.kubectl(context.Background(), "delete", "cellclass", class.Name)).To(ContainSubstring("deleted"))
	})

	pod := s.cellPod("private", host+"/library/"+busybox, "")
	pod.Annotations[keys.CellClass], pod.Spec.ImagePullSecrets = class.Name, []corev1.LocalObjectReference{{Name: "login"}}
	s.create(pod)
	s.Eventually(s.events(pod)).Should(ContainElement(HaveField("Message", ContainSubstring("no basic auth credentials"))))
	s.create(&corev1.Secret{ObjectMeta: s.named("login"), Type: corev1.SecretTypeDockerConfigJson, StringData: map[string]string{
		corev1.DockerConfigJsonKey: fmt.Sprintf(`{"auths": {%q: {"username": "reader", "password": "swordfish"}}}`, host),
	}})
	s.awaitReady(pod)
}
