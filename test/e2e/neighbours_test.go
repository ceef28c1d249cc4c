//go:build e2e

package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

func TestTwoTenantsUseTheSameNames(t *testing.T) {
	t.Parallel()
	red, blue := sharedTenants(t)
	first := newSpace(t, red)
	second := namedSpace(t, blue, first.namespace)
	pods := map[*space]*corev1.Pod{}
	for _, s := range []*space{first, second} {
		pods[s] = s.pod("twin", busybox, `echo "I am $OWNER's"`)
		pods[s].Spec.Containers[0].EnvFrom = []corev1.EnvFromSource{{
			ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: "twin"}},
		}}
		s.create(&corev1.ConfigMap{ObjectMeta: s.named("twin"), Data: map[string]string{"OWNER": s.meta.Name}}, pods[s])
	}
	for s, pod := range pods {
		s.awaitReady(pod)
		s.Eventually(s.logs("twin", corev1.PodLogOptions{})).Should(Equal("I am " + s.meta.Name + "'s\n"))
	}

	first.Expect(first.Delete(first.ctx, pods[first])).To(Succeed())
	first.Eventually(func() error { _, err := read(first.ctx, first, pods[first])(); return err }).Should(MatchError(apierrors.IsNotFound, "IsNotFound"))
	second.Expect(second.sh("twin", `echo "$OWNER"`)()).To(Equal(blue.meta.Name + "\n"))
}

func TestATenantCannotReadAnothersLogs(t *testing.T) {
	t.Parallel()
	red, blue := sharedTenants(t)
	owner := newSpace(t, red)
	other := namedSpace(t, blue, owner.namespace)
	owner.start(owner.pod("private", busybox, "echo confidential"))
	owner.Eventually(owner.logs("private", corev1.PodLogOptions{})).Should(Equal("confidential\n"))

	_, err := other.logs("private", corev1.PodLogOptions{})()
	other.Expect(err).To(MatchError(apierrors.IsNotFound, "IsNotFound"))

	path := "/containerLogs/" + owner.namespace + "/private/main"
	owner.Expect(owner.askAgent(owner.kubeletClient(), path)).To(Equal("200 confidential\n"))
	other.Expect(other.askAgent(other.kubeletClient(), path)).To(HavePrefix("404 "))
	other.Expect(other.askAgent(other.kubeletClient(), "/containerLogs/"+owner.copyMeta("").Namespace+"/private/main")).To(HavePrefix("404 "))
	other.Expect(other.askAgent(other.kubeletClient(), "/pods")).To(And(HavePrefix("200 "), Not(ContainSubstring("confidential"))))
	other.Expect(other.askAgent(rest.TLSClientConfig{}, path)).To(HavePrefix("401 "))
	// The admin's certificate has the right CA, but is not the API server's.
	owner.Expect(owner.askAgent(owner.config.TLSClientConfig, path)).To(HavePrefix("401 "))
}

// kubeletClient returns the credentials with which the tenant's API server calls the vn-agent.
func (s *space) kubeletClient() rest.TLSClientConfig {
	s.THelper()
	secret, err := read(s.ctx, super, &corev1.Secret{ObjectMeta: s.part(names.KubeletClient)})()
	s.Expect(err).NotTo(HaveOccurred())
	return rest.TLSClientConfig{CertData: secret.Data[corev1.TLSCertKey], KeyData: secret.Data[corev1.TLSPrivateKeyKey]}
}

// askAgent goes straight to the vn-agent's Service, and returns "<status code> <body>".
func (s *space) askAgent(credentials rest.TLSClientConfig, path string) string {
	s.THelper()
	service, err := read(s.ctx, super, &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: providerNamespace, Name: names.VNAgent}})()
	s.Expect(err).NotTo(HaveOccurred())
	authority, err := read(s.ctx, super, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: providerNamespace, Name: names.ServingAuthority}})()
	s.Expect(err).NotTo(HaveOccurred())
	credentials.CAData, credentials.ServerName = authority.Data[corev1.TLSCertKey], names.Host(names.VNAgent, providerNamespace)
	agent, err := rest.HTTPClientFor(&rest.Config{TLSClientConfig: credentials, Timeout: waitTimeout})
	s.Expect(err).NotTo(HaveOccurred())

	request, err := http.NewRequestWithContext(s.ctx, http.MethodGet, "https://"+net.JoinHostPort(service.Spec.ClusterIP, "10250")+path, nil)
	s.Expect(err).NotTo(HaveOccurred())
	response, err := agent.Do(request)
	s.Expect(err).NotTo(HaveOccurred())
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	s.Expect(err).NotTo(HaveOccurred())
	return fmt.Sprintf("%d %s", response.StatusCode, body)
}
