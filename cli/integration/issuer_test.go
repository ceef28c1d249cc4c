package integration_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/coreos/go-oidc/v3/oidc"
	. "github.com/onsi/gomega"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/keyutil"

	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/pki"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/apiserver"
)

// startIssuer starts an API server with the token key, and the issuer's flags as a tenant's has them.
func startIssuer(t *testing.T, issuer string, key pki.Pair) *rest.Config {
	g, dir := NewWithT(t), t.TempDir()
	flags := map[string]string{}
	for flag, content := range map[string][]byte{"service-account-key-file": key.Cert, "service-account-signing-key-file": key.Key} {
		flags[flag] = filepath.Join(dir, flag)
		g.Expect(os.WriteFile(flags[flag], content, 0o600)).To(Succeed())
	}
	component := &controlplanev1.NestedAPIServer{}
	component.Spec.ServiceAccountIssuers = []string{issuer}
	container := workload.APIServer(component, &corev1.Namespace{}).StatefulSet.Spec.Template.Spec.Containers[0]
	for _, arg := range slices.Concat(container.Command, container.Args) {
		if flag, value, _ := strings.Cut(strings.TrimPrefix(arg, "--"), "="); flag == "service-account-issuer" || flag == "service-account-jwks-uri" {
			flags[flag] = value
		}
	}
	server, err := apiserver.StartWith(apiserver.Options{Flags: flags})
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { g.Expect(server.Stop()).To(Succeed()) })
	return server.Config
}

func (u *user) token(server *rest.Config, audience string) string {
	accounts := kubernetes.NewForConfigOrDie(server).CoreV1().ServiceAccounts(metav1.NamespaceDefault)
	account, err := accounts.Create(u.ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{GenerateName: "app-"}}, metav1.CreateOptions{})
	u.Expect(err).NotTo(HaveOccurred())
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{Audiences: []string{audience}}}
	request, err = accounts.CreateToken(u.ctx, account.Name, request, metav1.CreateOptions{})
	u.Expect(err).NotTo(HaveOccurred())
	return request.Status.Token
}

func TestAVerifierTrustsATenantByItsPublishedFiles(t *testing.T) {
	u, dir := newUser(t), t.TempDir()
	site := httptest.NewTLSServer(http.FileServer(http.Dir(dir)))
	defer site.Close()
	issuer := site.URL + "/demo/"
	key, err := pki.NewTokenKey()
	u.Expect(err).NotTo(HaveOccurred())
	// A second key, of another type and with its private half, as a user might bring it.
	retired, err := keyutil.MakeEllipticPrivateKeyPEM()
	u.Expect(err).NotTo(HaveOccurred())
	key.Cert = append(key.Cert, retired...)
	tenant := startIssuer(t, issuer, key)

	u.succeeds("create", "demo", "--issuer", issuer)
	u.Expect(super.Create(u.ctx, &corev1.Secret{ObjectMeta: u.meta("demo-sa"), Data: key.Data()})).To(Succeed())
	u.succeeds("issuer", "demo", "--output-dir", filepath.Join(dir, "demo"))
	for _, path := range []string{".well-known/openid-configuration", "openid/v1/jwks"} {
		served, err := kubernetes.NewForConfigOrDie(tenant).RESTClient().Get().AbsPath(path).DoRaw(u.ctx)
		u.Expect(err).NotTo(HaveOccurred())
		u.Expect(os.ReadFile(filepath.Join(dir, "demo", path))).To(MatchJSON(served))
	}

	ctx := oidc.ClientContext(u.ctx, site.Client())
	provider, err := oidc.NewProvider(ctx, issuer)
	u.Expect(err).NotTo(HaveOccurred())
	verifier := provider.Verifier(&oidc.Config{ClientID: "vault"})
	u.Expect(verifier.Verify(ctx, u.token(tenant, "vault"))).To(HaveField("Subject", HavePrefix("system:serviceaccount:default:app-")))
	u.Expect(verifier.Verify(ctx, u.token(tenant, "other"))).Error().To(MatchError(ContainSubstring("audience")))
	anyIssuer := provider.Verifier(&oidc.Config{ClientID: "vault", SkipIssuerCheck: true})
	u.Expect(anyIssuer.Verify(ctx, u.token(admin, "vault"))).Error().To(MatchError(ContainSubstring("signature")))
}

func TestIssuerSaysWhatIsMissing(t *testing.T) {
	u, dir := newUser(t), t.TempDir()
	u.Expect(u.fails("issuer", "demo")).To(ContainSubstring("--output-dir is required"))
	u.Expect(u.fails("issuer", "demo", "--output-dir", dir)).To(ContainSubstring("NotFound"))
	for _, bad := range []string{"http://example.com", "example.com", "https://", "https://example.com?a=b"} {
		u.Expect(u.fails("create", "demo", "--dry-run", "--issuer", bad)).To(ContainSubstring("spec.serviceAccountIssuer"))
	}
	u.succeeds("create", "plain")
	u.Expect(u.fails("issuer", "plain", "--output-dir", dir)).To(ContainSubstring("set spec.serviceAccountIssuer"))
	u.succeeds("create", "demo", "--issuer", "https://example.com")
	u.Expect(u.fails("issuer", "demo", "--output-dir", dir)).To(ContainSubstring("no token key yet"))
	u.Expect(super.Create(u.ctx, &corev1.Secret{ObjectMeta: u.meta("demo-sa")})).To(Succeed())
	u.Expect(u.fails("issuer", "demo", "--output-dir", dir)).To(ContainSubstring(`the Secret "demo-sa"`))
	u.Expect(os.ReadDir(dir)).To(BeEmpty())
}
