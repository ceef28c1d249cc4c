package waker

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/util/keyutil"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/pki"
)

// must fails the test by a panic, which only its set-up can cause.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestOnlyTheTenantsOwnTokensWakeIt(t *testing.T) {
	own, issuers, strangers := must(pki.NewTokenKey()), must(pki.NewTokenKey()), must(pki.NewTokenKey())
	provider := &oidctest.Server{PublicKeys: []oidctest.PublicKey{{PublicKey: must(keyutil.ParsePublicKeysPEM(issuers.Cert))[0], KeyID: "key", Algorithm: oidc.RS256}}}
	var requests atomic.Int32
	server := httptest.NewTLSServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		provider.ServeHTTP(rw, r)
	}))
	defer server.Close()
	provider.SetIssuer(server.URL)
	authentication := must(json.Marshal(map[string]any{"jwt": []any{map[string]any{
		"issuer": map[string]any{
			"url": server.URL, "audiences": []string{"kubernetes"},
			"certificateAuthority": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})),
		},
		"claimValidationRules": []any{map[string]string{"claim": "team", "requiredValue": "a"}},
	}}}))
	users := must(loadCredentials(map[string][]byte{
		workload.ClientCAFile: must(pki.NewAuthority("users", time.Now())).Cert, workload.TokenPublicKeysFile: own.Cert, workload.AuthenticationFile: authentication,
		workload.AudiencesFile: []byte("https://new\nhttps://old"), workload.DestinationsFile: []byte(`[{"ranges": ["127.0.0.1/32"]}]`),
	}))

	type claims map[string]any
	bearer := func(key pki.Pair, c claims) string {
		return "Bearer " + oidctest.SignIDToken(must(keyutil.ParsePrivateKeyPEM(key.Key)), "key", oidc.RS256, string(must(json.Marshal(c))))
	}
	later, earlier := time.Now().Add(time.Hour).Unix(), time.Now().Add(-time.Hour).Unix()
	for name, c := range map[string]struct {
		header string
		want   bool
	}{
		"none":                     {"", false},
		"made up":                  {"Bearer abc", false},
		"a password":               {"Basic YTpi", false},
		"unsigned":                 {"Bearer eyJhbGciOiJub25lIn0.e30.", false},
		"a ServiceAccount's":       {bearer(own, claims{"iss": "https://kubernetes.default.svc", "exp": later}), true},
		"a Secret's, with no end":  {bearer(own, claims{"iss": "kubernetes/serviceaccount"}), true},
		"for the API server":       {bearer(own, claims{"iss": "https://new", "aud": []string{"vault", "https://old"}, "exp": later}), true},
		"for a third party":        {bearer(own, claims{"iss": "https://new", "aud": "vault", "exp": later}), false},
		"expired":                  {bearer(own, claims{"exp": earlier}), false},
		"another tenant's":         {bearer(strangers, claims{"iss": "https://kubernetes.default.svc", "exp": later}), false},
		"the issuer's":             {bearer(issuers, claims{"iss": server.URL, "aud": "kubernetes", "exp": later, "team": "a"}), true},
		"in the issuer's name":     {bearer(strangers, claims{"iss": server.URL, "aud": "kubernetes", "exp": later, "team": "a"}), false},
		"for another client":       {bearer(issuers, claims{"iss": server.URL, "aud": "mail", "exp": later, "team": "a"}), false},
		"without a required claim": {bearer(issuers, claims{"iss": server.URL, "aud": "kubernetes", "exp": later, "team": []string{"a"}}), false},
	} {
		request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "https://tenant/", nil)
		request.Header.Set("Authorization", c.header)
		_, valid := users.authenticate(request)
		NewWithT(t).Expect(valid).To(Equal(c.want), name)
	}

	for _, destinations := range []string{`null`, `[{"ranges": ["192.0.2.0/24"]}]`, `[{"ranges": ["127.0.0.1/32"], "ports": [1]}]`} {
		confined, before := must(newIssuer(authentication, []byte(destinations))), requests.Load()
		token := strings.TrimPrefix(bearer(issuers, claims{"iss": server.URL, "aud": "kubernetes", "exp": later, "team": "a"}), "Bearer ")
		NewWithT(t).Expect(confined.verify(t.Context(), token)).To(BeFalse(), destinations)
		NewWithT(t).Expect(requests.Load()).To(Equal(before), "the issuer is not dialled outside %s", destinations)
	}

	for name, c := range map[string]struct {
		claims claims
		want   bool
	}{
		"CoreDNS": {claims{"sub": "system:serviceaccount:kube-system:nested-dns"}, false},
		"a pod":   {claims{"sub": "system:serviceaccount:default:web", "kubernetes.io": claims{"pod": claims{"name": "web"}}}, true},
	} {
		who, valid := users.authenticateToken(t.Context(), strings.TrimPrefix(bearer(own, c.claims), "Bearer "))
		NewWithT(t).Expect([]bool{valid, who.isUser(), who.pod}).To(Equal([]bool{true, c.want, c.want}), name)
	}
}

func TestAWakerTakesCertificatesOfTheUserCAOnlyFromUsers(t *testing.T) {
	g := NewWithT(t)
	cluster, users := must(pki.NewAuthority("cluster", time.Now())), must(pki.NewAuthority("users", time.Now()))
	files := must(must(pki.LoadAuthority(cluster, time.Now())).Ensure(pki.Pair{}, pki.Leaf{Name: "waker", Hosts: []string{"localhost"}}, time.Now())).Data()
	files[workload.CAFile], files[workload.ClientCAFile], files[workload.TokenPublicKeysFile] = cluster.Cert, users.Cert, must(pki.NewTokenKey()).Cert
	w := must(loadKeys(files))
	person := must(must(pki.LoadAuthority(users, time.Now())).Ensure(pki.Pair{}, pki.Leaf{Name: "person", Client: true}, time.Now()))
	chain := []*x509.Certificate{must(tls.X509KeyPair(person.Cert, person.Key)).Leaf}
	g.Expect(w.users.validChain(chain)).To(BeTrue())
	g.Expect(w.components.validChain(chain)).To(BeFalse(), "audit events")
}
