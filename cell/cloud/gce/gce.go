// Package gce launches cells in Google Compute Engine.
package gce

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
	"google.golang.org/api/cloudbilling/v1"
	"google.golang.org/api/compute/v1"
	"google.golang.org/api/option"
	"k8s.io/apimachinery/pkg/util/cache"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud/memo"
)

// callTimeout ends a call on a connection that has silently died.
const callTimeout = 30 * time.Second

// provider implements cloud.Cloud for one class.
type provider struct {
	owner    string
	class    *infrav1.CellClass
	spec     *infrav1.GCECells
	compute  *compute.Service
	billing  *cloudbilling.APIService
	verifier *oidc.IDTokenVerifier

	subnets memo.Map[string, subnet]
	images  memo.Map[string, int64]
	catalog memo.Latest[catalog]
	tracker instanceTracker
	// deleting holds the VMs whose deletion was recently accepted, unless a listing has since shown them running.
	deleting *cache.Expiring
}

// Open returns a GCE client for a class. Wrong credentials and names show only on first use.
func Open(ctx context.Context, settings cloud.Settings) (cloud.Cloud, error) {
	class := settings.Class.DeepCopy()
	p := &provider{deleting: cache.NewExpiring(), owner: settings.Owner, class: class, spec: class.Spec.GCE}
	if p.spec == nil {
		return nil, errors.New("the class has no spec.gce")
	}
	if err := checkLabels(class.Spec.Tags); err != nil {
		return nil, err
	}
	transport, err := newTransport(p.spec.EndpointCA)
	if err != nil {
		return nil, err
	}
	// Tokens and keys are fetched long after this call.
	ctx = oidc.ClientContext(context.WithoutCancel(ctx), &http.Client{Transport: transport, Timeout: callTimeout})
	tokens, err := p.tokens(ctx, settings.Credentials)
	if err != nil {
		return nil, err
	}
	p.verifier = newVerifier(ctx, p.url("https://www.googleapis.com", "/oauth2/v3/certs"))
	client := option.WithHTTPClient(&http.Client{Transport: &oauth2.Transport{Source: tokens, Base: transport}, Timeout: callTimeout})
	if p.compute, err = compute.NewService(ctx, client, option.WithEndpoint(p.url("https://compute.googleapis.com", "/compute/v1/"))); err != nil {
		return nil, err
	}
	if p.billing, err = cloudbilling.NewService(ctx, client, option.WithEndpoint(p.url("https://cloudbilling.googleapis.com", "/"))); err != nil {
		return nil, err
	}
	return p, nil
}

func (p *provider) url(host, path string) string {
	if p.spec.Endpoint != "" {
		host = strings.TrimSuffix(p.spec.Endpoint, "/")
	}
	return host + path
}

func newTransport(ca string) (*http.Transport, error) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	// Otherwise every call would share a connection that a network break has killed.
	transport.HTTP2 = &http.HTTP2Config{SendPingTimeout: callTimeout / 2}
	if ca != "" {
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool(), MinVersion: tls.VersionTLS12}
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM([]byte(ca)) {
			return nil, errors.New("spec.gce.endpointCA holds no PEM certificate")
		}
	}
	return transport, nil
}
