package waker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	apiserverv1beta1 "k8s.io/apiserver/pkg/apis/apiserver/v1beta1"
	"k8s.io/client-go/transport"
	"sigs.k8s.io/yaml"
)

const (
	issuerTimeout = 5 * time.Second
	// maxIssuerReply bounds the discovery document and the keys.
	maxIssuerReply = 256 << 10
)

// issuer verifies the tokens of an OpenID Connect issuer, as the API server would.
type issuer struct {
	url, clientID string
	required      []apiserverv1beta1.ClaimValidationRule
	client        *http.Client

	mu       sync.Mutex
	verifier *oidc.IDTokenVerifier
	// retry is when discovery may be tried again.
	retry time.Time
}

// newIssuer reads the API server's authentication file, and the Destinations in JSON. With none it connects nowhere.
func newIssuer(file, destinations []byte) (*issuer, error) {
	var allowed []Destination
	if err := json.Unmarshal(destinations, &allowed); err != nil && destinations != nil {
		return nil, fmt.Errorf("its destinations: %w", err)
	}
	var config apiserverv1beta1.AuthenticationConfiguration
	if err := yaml.Unmarshal(file, &config); err != nil {
		return nil, err
	}
	if len(config.JWT) != 1 || len(config.JWT[0].Issuer.Audiences) != 1 {
		return nil, errors.New("it must have one issuer with one audience")
	}
	given := config.JWT[0].Issuer
	trust, err := transport.TLSConfigFor(&transport.Config{TLS: transport.TLSConfig{CAData: []byte(given.CertificateAuthority)}})
	next := &http.Transport{TLSClientConfig: trust, DialContext: confinedDialer(allowed).DialContext, DisableKeepAlives: true, MaxResponseHeaderBytes: maxHeader}
	return &issuer{
		url: given.URL, clientID: given.Audiences[0], required: config.JWT[0].ClaimValidationRules,
		client: &http.Client{Transport: issuerTransport{next}, Timeout: issuerTimeout},
	}, err
}

func (i *issuer) verify(ctx context.Context, raw string) bool {
	verifier := i.discover(ctx)
	if verifier == nil {
		return false
	}
	var claims map[string]any
	token, err := verifier.Verify(ctx, raw)
	if err != nil || token.Claims(&claims) != nil {
		return false
	}
	return !slices.ContainsFunc(i.required, func(rule apiserverv1beta1.ClaimValidationRule) bool { return claims[rule.Claim] != rule.RequiredValue })
}

// discover returns nil while the issuer does not answer.
func (i *issuer) discover(ctx context.Context) *oidc.IDTokenVerifier {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.verifier != nil || time.Now().Before(i.retry) {
		return i.verifier
	}
	provider, err := oidc.NewProvider(oidc.ClientContext(context.WithoutCancel(ctx), i.client), i.url)
	if err != nil {
		log.Printf("No token of %q can wake its tenant now: %.500q", i.url, err.Error())
		i.retry = time.Now().Add(issuerTimeout)
		return nil
	}
	config := &oidc.Config{ClientID: i.clientID}
	for _, algorithm := range algorithms {
		config.SupportedSigningAlgs = append(config.SupportedSigningAlgs, string(algorithm))
	}
	i.verifier = provider.Verifier(config)
	return i.verifier
}

// issuerTransport keeps an issuer from sending the waker to a plain HTTP service, by a redirect or the URL of its keys,
// and from filling its memory.
type issuerTransport struct{ next http.RoundTripper }

func (t issuerTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Scheme != "https" {
		return nil, errors.New("not an https URL")
	}
	response, err := t.next.RoundTrip(r)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxIssuerReply)
	}
	return response, err
}
