//go:build e2e

package e2e

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/coreos/go-oidc/v3/oidc"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
)

func TestAnOutsideVerifierTrustsAPodsToken(t *testing.T) {
	t.Parallel()
	g, namespace, dir := NewWithT(t), superNamespace(t), t.TempDir()
	site := httptest.NewTLSServer(http.FileServer(http.Dir(dir)))
	defer site.Close()
	own, err := createTenant(t.Context(), namespace, "published", "--issuer", site.URL)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(super.kubectl(t.Context(), "nested", "issuer", "published", "-n", namespace, "--output-dir", dir)).Error().NotTo(HaveOccurred())

	s := newSpace(t, own)
	pod := s.pod("app", busybox, "")
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: "identity", VolumeSource: corev1.VolumeSource{
		Projected: &corev1.ProjectedVolumeSource{Sources: []corev1.VolumeProjection{{
			ServiceAccountToken: &corev1.ServiceAccountTokenProjection{Audience: "vault", Path: "token"},
		}}},
	}})
	main := &pod.Spec.Containers[0]
	main.VolumeMounts = append(main.VolumeMounts, corev1.VolumeMount{Name: "identity", MountPath: "/identity"})
	s.start(pod)
	read := func(path string) (token string) {
		s.Eventually(func() (_ string, err error) {
			token, err = s.sh(pod.Name, "cat "+path)()
			return token, err
		}).ShouldNot(BeEmpty())
		return token
	}

	ctx := oidc.ClientContext(s.ctx, site.Client())
	provider, err := oidc.NewProvider(ctx, site.URL)
	s.Expect(err).NotTo(HaveOccurred())
	verifier := provider.Verifier(&oidc.Config{ClientID: "vault"})
	s.Expect(verifier.Verify(ctx, read("/identity/token"))).To(HaveField("Subject", "system:serviceaccount:"+s.namespace+":default"))
	s.Expect(verifier.Verify(ctx, read("/var/run/secrets/kubernetes.io/serviceaccount/token"))).Error().To(MatchError(ContainSubstring("audience")))
}
