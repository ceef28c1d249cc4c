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
		if c.issuer, err = newIssuer(text); err != nil {
			return c, fmt.Errorf("%s: %w", workload.AuthenticationFile, err)
		}
	}
	return c, nil
}

// valid reports whether a request has a certificate or a token of the tenant's.
func (c credentials) valid(r *http.Request) bool {
	scheme, token, _ := strings.Cut(strings.TrimSpace(r.Header.Get("Authorization")), " ")
	return c.validChain(r.TLS.PeerCertificates) || (strings.EqualFold(scheme, "bearer") && c.validToken(r.Context(), token))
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

func (c credentials) validToken(ctx context.Context, raw string) bool {
	var claims jwt.Claims
	token, err := jwt.ParseSigned(raw, algorithms)
	if err != nil || token.UnsafeClaimsWithoutVerification(&claims) != nil || claims.Validate(jwt.Expected{Time: time.Now()}) != nil {
		return false
	}
	if c.issuer != nil && claims.Issuer == c.issuer.url {
		return c.issuer.verify(ctx, raw)
	}
	// A token for another audience is in the hands of a third party. A Secret's token names none.
	if len(claims.Audience) > 0 && !slices.ContainsFunc(c.audiences, claims.Audience.Contains) {
		return false
	}
	return slices.ContainsFunc(c.tokenKeys, func(key any) bool { return token.Claims(key) == nil })
}
