// Package aws launches cells in EC2.
package aws

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/pricing"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/clock"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud/memo"
)

// callTimeout ends a call on a connection that has silently died.
const callTimeout = 30 * time.Second

// provider implements cloud.Cloud for one class.
type provider struct {
	owner string
	class *infrav1.CellClass
	spec  *infrav1.AWSCells
	// source says where the credentials come from.
	source   string
	signers  []*x509.Certificate
	ec2      *ec2.Client
	pricing  *pricing.Client
	clock    clock.Clock
	launches *launchLimiter

	subnets memo.Map[string, subnet]
	images  memo.Map[string, image]
	groups  memo.Map[groupKey, string]
	catalog memo.Latest[catalog]
}

// Open returns an EC2 client for a class. It calls no API, so wrong credentials and ids show only on first use.
func Open(ctx context.Context, settings cloud.Settings) (cloud.Cloud, error) {
	return open(ctx, settings, clock.RealClock{})
}

func open(ctx context.Context, settings cloud.Settings, clock clock.Clock) (cloud.Cloud, error) {
	class := settings.Class.DeepCopy()
	spec := class.Spec.AWS
	if spec == nil {
		return nil, errors.New("the class has no spec.aws")
	}
	signers, err := signers(spec)
	if err != nil {
		return nil, err
	}
	cfg, err := configure(ctx, spec, settings.Credentials)
	if err != nil {
		return nil, err
	}
	return &provider{
		owner: settings.Owner, class: class, spec: spec, source: source(spec), signers: signers,
		ec2:     ec2.NewFromConfig(cfg),
		pricing: pricing.NewFromConfig(cfg, func(o *pricing.Options) { o.Region = pricingRegion(spec.Region) }),
		clock:   clock, launches: newLaunchLimiter(clock),
	}, nil
}

func configure(ctx context.Context, spec *infrav1.AWSCells, secret map[string][]byte) (aws.Config, error) {
	client := awshttp.NewBuildableClient().WithTimeout(callTimeout)
	options := []func(*config.LoadOptions) error{
		config.WithRegion(spec.Region), config.WithBaseEndpoint(spec.Endpoint),
		config.WithHTTPClient(client), config.WithRetryer(retryer),
	}
	if spec.EndpointCA != "" {
		if !x509.NewCertPool().AppendCertsFromPEM([]byte(spec.EndpointCA)) {
			return aws.Config{}, errors.New("spec.aws.endpointCA holds no PEM certificate")
		}
		options = append(options, config.WithCustomCABundle(strings.NewReader(spec.EndpointCA)))
	}
	if spec.CredentialsSecret != "" {
		provider, err := secretCredentials(spec, secret)
		if err != nil {
			return aws.Config{}, err
		}
		options = append(options, config.WithCredentialsProvider(provider))
	}
	cfg, err := config.LoadDefaultConfig(ctx, options...)
	if err != nil {
		return aws.Config{}, fmt.Errorf("configure the AWS SDK: %s", scrub(err.Error()))
	}
	cfg.Credentials, cfg.HTTPClient = wrappedCredentials{cfg.Credentials}, plainBodies{cfg.HTTPClient}
	return cfg, nil
}

// plainBodies hides the WriteTo method of the SDK's request bodies. It fails once a reply has begun, and if net/http
// is late to look for the body's end, it then drops the connection in the middle of that reply.
type plainBodies struct{ aws.HTTPClient }

func (c plainBodies) Do(request *http.Request) (*http.Response, error) {
	if request.Body != nil {
		request.Body = struct{ io.ReadCloser }{request.Body}
	}
	return c.HTTPClient.Do(request)
}

// retryer gives up soon, because callers retry. It has no retry quota, which a network outage would use up.
func retryer() aws.Retryer {
	return retry.NewStandard(func(o *retry.StandardOptions) {
		o.RateLimiter = ratelimit.None
		o.Backoff = retry.BackoffDelayerFunc(func(attempt int, _ error) (time.Duration, error) {
			return wait.Jitter(100*time.Millisecond<<attempt, 1), nil
		})
	})
}

// pricingRegion returns the nearest of the few regions that have the Pricing API.
func pricingRegion(region string) string {
	area, _, _ := strings.Cut(region, "-")
	return cmp.Or(map[string]string{"eu": "eu-central-1", "ap": "ap-south-1", "cn": "cn-northwest-1"}[area], "us-east-1")
}
