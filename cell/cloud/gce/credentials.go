package gce

import (
	"context"
	"fmt"

	"github.com/go-logr/logr"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"
	"google.golang.org/api/compute/v1"
	"k8s.io/client-go/util/keyutil"
)

const secretKey = "credentials.json"

// source says where the credentials come from.
func (p *provider) source() string {
	if p.spec.CredentialsSecret == "" {
		return "the cell node's Application Default Credentials"
	}
	return "the Secret " + p.spec.CredentialsSecret
}

func (p *provider) tokens(ctx context.Context, secret map[string][]byte) (oauth2.TokenSource, error) {
	if p.spec.CredentialsSecret == "" {
		found, err := google.FindDefaultCredentials(ctx, compute.CloudPlatformScope)
		if err != nil {
			logr.FromContextOrDiscard(ctx).Error(err, "Found no Google credentials")
			return nil, fmt.Errorf("no Google credentials from %s", p.source())
		}
		return wrappedTokenSource{found.TokenSource}, nil
	}
	// The other kinds of credentials file can name a local file to send, or a program to run.
	config, err := google.JWTConfigFromJSON(secret[secretKey], compute.CloudPlatformScope)
	if err == nil {
		_, err = keyutil.ParsePrivateKeyPEM(config.PrivateKey)
	}
	if err != nil {
		return nil, fmt.Errorf("%s has no service account key as %s", p.source(), secretKey)
	}
	config.TokenURL = p.url("https://oauth2.googleapis.com", "/token")
	return wrappedTokenSource{config.TokenSource(ctx)}, nil
}

// wrappedTokenSource wraps a failure to get a token, so that it can be told from a failure of the call that needs it.
type wrappedTokenSource struct{ oauth2.TokenSource }

func (m wrappedTokenSource) Token() (*oauth2.Token, error) {
	token, err := m.TokenSource.Token()
	if err != nil {
		return nil, noToken{err}
	}
	return token, nil
}

type noToken struct{ error }

func (e noToken) Unwrap() error { return e.error }
