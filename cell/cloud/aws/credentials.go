package aws

import (
	"context"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
)

func source(spec *infrav1.AWSCells) string {
	if spec.CredentialsSecret == "" {
		return "the cell node's default credential chain"
	}
	return "the Secret " + spec.CredentialsSecret
}

func secretCredentials(spec *infrav1.AWSCells, secret map[string][]byte) (aws.CredentialsProvider, error) {
	const id, key, token = "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"
	values := map[string]string{}
	for _, name := range []string{id, key, token} {
		// A Secret made from a file usually ends in a newline.
		value := strings.TrimSpace(string(secret[name]))
		if value == "" && name != token {
			return nil, fmt.Errorf("%s has no %s", source(spec), name)
		}
		if strings.ContainsFunc(value, func(r rune) bool { return r <= ' ' || r > '~' }) {
			return nil, fmt.Errorf("%s has a character in %s that AWS never uses", source(spec), name)
		}
		values[name] = value
	}
	return credentials.NewStaticCredentialsProvider(values[id], values[key], values[token]), nil
}

// wrappedCredentials wraps a failure to get credentials, so that it can be told from a failure of the call that needs
// them.
type wrappedCredentials struct{ aws.CredentialsProvider }

func (m wrappedCredentials) Retrieve(ctx context.Context) (aws.Credentials, error) {
	found, err := m.CredentialsProvider.Retrieve(ctx)
	if err != nil && ctx.Err() == nil {
		return found, &noCredentials{err}
	}
	return found, err
}

// noCredentials does not unwrap, so that an error of STS is not taken for one of EC2.
type noCredentials struct{ cause error }

func (e *noCredentials) Error() string { return e.cause.Error() }
