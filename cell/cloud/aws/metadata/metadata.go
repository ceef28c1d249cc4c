// Package metadata reads EC2's instance metadata service. It is apart from its parent to keep the agent small.
package metadata

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud"
)

const (
	endpointVariable = "AWS_EC2_METADATA_SERVICE_ENDPOINT"
	defaultEndpoint  = "http://169.254.169.254"
)

type service struct {
	client *imds.Client
	host   string
}

// New returns a client that speaks only IMDSv2, and never through a proxy. It calls nothing yet.
func New(context.Context) (cloud.Metadata, error) {
	endpoint := cmp.Or(os.Getenv(endpointVariable), defaultEndpoint)
	parsed, err := url.Parse(endpoint)
	if err != nil || parsed.Hostname() == "" {
		return nil, fmt.Errorf("%s is not a URL: %q", endpointVariable, endpoint)
	}
	return &service{host: parsed.Hostname(), client: imds.New(imds.Options{
		Endpoint:       endpoint,
		EnableFallback: aws.FalseTernary,
		HTTPClient:     &http.Client{Transport: &http.Transport{Proxy: nil, IdleConnTimeout: time.Minute}},
	})}, nil
}

// Host returns the address with no port.
func (s *service) Host() string { return s.host }

func (s *service) Identity(ctx context.Context) ([]byte, error) {
	out, err := s.client.GetDynamicData(ctx, &imds.GetDynamicDataInput{Path: "instance-identity/rsa2048"})
	if err != nil {
		return nil, fmt.Errorf("read the identity document: %w", err)
	}
	defer func() { _ = out.Content.Close() }()
	return io.ReadAll(out.Content)
}

func (s *service) ReclaimTime(ctx context.Context) (time.Time, error) {
	out, err := s.client.GetMetadata(ctx, &imds.GetMetadataInput{Path: "spot/instance-action"})
	if response, ok := errors.AsType[*smithyhttp.ResponseError](err); ok && response.HTTPStatusCode() == http.StatusNotFound {
		return time.Time{}, nil
	}
	if err != nil {
		return time.Time{}, fmt.Errorf("read the spot notice: %w", err)
	}
	defer func() { _ = out.Content.Close() }()
	var notice struct{ Time time.Time }
	if err := json.NewDecoder(out.Content).Decode(&notice); err != nil {
		return time.Time{}, fmt.Errorf("read the spot notice: %w", err)
	}
	return notice.Time, nil
}
