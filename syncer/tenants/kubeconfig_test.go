package tenants

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

func FuzzAKubeconfigNamesNothingOfOurs(f *testing.F) {
	f.Add(`{current-context: x, contexts: [{name: x, context: {cluster: c, user: u}}], users: [{name: u, user: {token: t, tokenFile: /a, exec: {command: b}}}],
clusters: [{name: c, cluster: {certificate-authority-data: eA==, proxy-url: "http://example.com"}}]}`, "10.0.0.1,fd00::1")
	f.Fuzz(func(t *testing.T, kubeconfig, addresses string) {
		config, err := apiServerConfig(&corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{keys.InternalAddress: addresses}}, Data: map[string][]byte{"value": []byte(kubeconfig)},
		}, &translate.Settings{})
		if err == nil {
			g := NewWithT(t)
			g.Expect(config.BearerTokenFile + config.CAFile + config.CertFile + config.KeyFile).To(BeEmpty())
			g.Expect(config).To(And(HaveField("ExecProvider", BeNil()), HaveField("Proxy", BeNil()), HaveField("Host", HaveSuffix(":443"))))
		}
	})
}
