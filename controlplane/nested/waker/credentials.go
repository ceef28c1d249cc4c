package waker

import (
	"context"
	"crypto/x509"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
)

// algorithms are those that an API server accepts.
var algorithms = []jose.SignatureAlgorithm{jose.RS256, jose.RS384, jose.RS512, jose.ES256, jose.ES384, jose.ES512, jose.PS256, jose.PS384, jose.PS512}

// credentials tells the credentials that the tenant accepts from made-up ones. Without etcd it cannot know whether a
// token's ServiceAccount still exists.
type credentials struct {
	authorities *x509.CertPool
	tokenKeys   []any
	audiences   []string
	// issuer is nil if the tenant has no OIDC.
	issuer *issuer
}

func loadCredentials(files map[string][]byte) (c credentials, err error) {
	if c.authorities, err = certutil.NewPoolFromBytes(files[workload.ClientCAFile]); err != nil {
		return c, fmt.Errorf("%s: %w", workload.ClientCAFile, err)
	}
	if c.tokenKeys, err = keyutil.ParsePublicKeysPEM(files[workload.TokenPublicKeysFile]); err != nil {
		return c, fmt.Errorf("%s: %w", workload.TokenPublicKeysFile, err)
	}
	c.audiences = strings.Split(string(files[workload.AudiencesFile]), "\n")
	if text := files[workload.AuthenticationFile]; text != nil {
		if c.issuer, err = newIssuer(text, files[workload.DestinationsFile]); err != nil {
			return c, fmt.Errorf("%s: %w", workload.AuthenticationFile, err)
		}
	}
	return c, nil
}

// authenticate returns who sent a request, if it has a certificate or a token of the tenant's.
func (c credentials) authenticate(r *http.Request) (caller, bool) {
	if chain := r.TLS.PeerCertificates; c.validChain(chain) {
		return caller{name: chain[0].Subject.CommonName, agent: r.UserAgent()}, true
	}
	scheme, token, _ := strings.Cut(strings.TrimSpace(r.Header.Get("Authorization")), " ")
	if !strings.EqualFold(scheme, "bearer") {
		return caller{}, false
	}
	who, valid := c.authenticateToken(r.Context(), token)
	who.agent = r.UserAgent()
	return who, valid
}

func (c credentials) validChain(chain []*x509.Certificate) bool {
	if len(chain) == 0 {
		return false
	}
	options := x509.VerifyOptions{Roots: c.authorities, Intermediates: x509.NewCertPool(), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	for _, cert := range chain[1:] {
		options.Intermediates.AddCert(cert)
	}
	_, err := chain[0].Verify(options)
	return err == nil
}

// tokenClaims has the claim by which a ServiceAccount's token is bound to a pod.
type tokenClaims struct {
	jwt.Claims
	Kubernetes struct {
		Pod *struct{} `json:"pod"`
	} `json:"kubernetes.io"`
}

func (c credentials) authenticateToken(ctx context.Context, raw string) (caller, bool) {
	var claims tokenClaims
	token, err := jwt.ParseSigned(raw, algorithms)
	if err != nil || token.UnsafeClaimsWithoutVerification(&claims) != nil || claims.Validate(jwt.Expected{Time: time.Now()}) != nil {
		return caller{}, false
	}
	if c.issuer != nil && claims.Issuer == c.issuer.url {
		return caller{name: claims.Issuer + "#" + claims.Subject}, c.issuer.verify(ctx, raw)
	}
	// A token for another audience is in the hands of a third party. A Secret's token names none.
	if len(claims.Audience) > 0 && !slices.ContainsFunc(c.audiences, claims.Audience.Contains) {
		return caller{}, false
	}
	return caller{name: claims.Subject, pod: claims.Kubernetes.Pod != nil}, slices.ContainsFunc(c.tokenKeys, func(key any) bool { return token.Claims(key) == nil })
}
