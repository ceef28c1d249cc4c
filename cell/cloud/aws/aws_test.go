package aws_test

import (
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud/aws"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/ec2"
)

func TestOpenCallsNothing(t *testing.T) {
	a, fake := onFake(t, ec2.Options{})
	a.Expect(aws.Open(t.Context(), a.settings)).NotTo(BeNil())
	a.Expect(fake.Calls()).To(BeEmpty())
}

func TestOpenNamesWhatIsWrong(t *testing.T) {
	for want, change := range map[string]func(*cloud.Settings){
		"no spec.aws": func(s *cloud.Settings) { s.Class.Spec.AWS = nil },
		"the Secret aws-keys has no AWS_ACCESS_KEY_ID":     func(s *cloud.Settings) { s.Credentials = nil },
		"the Secret aws-keys has no AWS_SECRET_ACCESS_KEY": func(s *cloud.Settings) { delete(s.Credentials, "AWS_SECRET_ACCESS_KEY") },
		"a character in AWS_SESSION_TOKEN":                 func(s *cloud.Settings) { s.Credentials["AWS_SESSION_TOKEN"] = []byte("two\nlines") },
		"spec.aws.endpointCA":                              func(s *cloud.Settings) { s.Class.Spec.AWS.EndpointCA = "junk" },
		"spec.aws.identityCertificate:":                    func(s *cloud.Settings) { s.Class.Spec.AWS.IdentityCertificate = "junk" },
		"set spec.aws.identityCertificate": func(s *cloud.Settings) {
			s.Class.Spec.AWS.Region, s.Class.Spec.AWS.IdentityCertificate = "xx-new-1", ""
		},
	} {
		a, _ := onFake(t, ec2.Options{})
		change(&a.settings)
		a.Expect(aws.Open(t.Context(), a.settings)).Error().To(MatchError(ContainSubstring(want)))
	}
}

func TestCredentialErrorsNameTheirSource(t *testing.T) {
	a, fake := onFake(t, ec2.Options{Faults: ec2.Faults{BadCredentials: true}})
	const rejected = "AWS rejects the credentials from the Secret aws-keys (AuthFailure)"
	a.Expect(a.Offerings(t.Context())).Error().To(MatchError(rejected))
	a.Expect(a.List(t.Context())).Error().To(MatchError(rejected))
	a.Expect(a.CleanUp(t.Context(), nil)).Error().To(MatchError(rejected))
	a.Expect(a.fail(a.request(""))).To(And(MatchError(cloud.ErrRefused), MatchError(HaveSuffix(rejected))))

	fake.SetFaults(ec2.Faults{Denied: []string{run}})
	a.Expect(a.Offerings(t.Context())).NotTo(BeEmpty())
	a.Expect(a.fail(a.request(""))).To(MatchError("refused by the cloud: AWS denies RunInstances to the credentials from the Secret aws-keys"))
}

func TestTheDefaultChain(t *testing.T) {
	a, _ := onFake(t, ec2.Options{})
	chain := func(s *cloud.Settings) { s.Class.Spec.AWS.CredentialsSecret = "" }
	a.Expect(a.with(chain).List(t.Context())).Error().To(MatchError("no AWS credentials from the cell node's default credential chain"))

	t.Setenv("AWS_SECRET_ACCESS_KEY", ec2.SecretKey)
	t.Setenv("AWS_ACCESS_KEY_ID", "AKIAWRONG")
	a.Expect(a.with(chain).List(t.Context())).Error().To(MatchError(ContainSubstring("rejects the credentials from the cell node's default")))
	a.with(func(s *cloud.Settings) { s.Credentials["AWS_ACCESS_KEY_ID"] = []byte(ec2.AccessKey + "\n") }).launch(a.request(""))

	t.Setenv("AWS_ACCESS_KEY_ID", ec2.AccessKey)
	a.with(chain).launch(a.request(""))
}

func TestAnEndpointWithAPrivateCA(t *testing.T) {
	a, fake := onFake(t, ec2.Options{})
	server := httptest.NewTLSServer(fake)
	defer server.Close()
	a = a.with(func(s *cloud.Settings) { s.Class.Spec.AWS.Endpoint = server.URL })
	a.Expect(a.List(t.Context())).Error().To(MatchError("the certificate of the AWS endpoint is not trusted"))
	a = a.with(func(s *cloud.Settings) {
		s.Class.Spec.AWS.EndpointCA = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	})
	a.launch(a.request(""))
	a.Expect(a.quotes("m6i.large")).To(Equal(priced))
}

func TestAnswersThatAreNotFromEC2ProveNothing(t *testing.T) {
	a, fake := onFake(t, ec2.Options{})
	statuses := make(chan int, 1)
	gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case status := <-statuses:
			fake.ServeHTTP(httptest.NewRecorder(), r)
			w.WriteHeader(status)
			_, _ = w.Write([]byte("<html>from the gateway</html>"))
		default:
			fake.ServeHTTP(w, r)
		}
	}))
	gateway.Config.SetKeepAlivesEnabled(false)
	defer gateway.Close()
	a = a.with(func(s *cloud.Settings) { s.Class.Spec.AWS.Endpoint = gateway.URL })
	a.launch(a.request(""))
	for _, status := range []int{http.StatusOK, http.StatusRequestTimeout, http.StatusBadGateway} {
		statuses <- status
		a.Expect(a.fail(a.request(""))).To(leaveOpen(), "status %d", status)
	}
	a.Expect(fake.Instances()).To(HaveLen(4))

	// A request that found nobody to take it made nothing.
	gateway.Close()
	a.Expect(a.fail(a.request(""))).To(MatchError("refused by the cloud: no answer from AWS to RunInstances"))
}

func TestScrub(t *testing.T) {
	g := NewWithT(t)
	for message, want := range map[string]string{
		"Key 'arn:aws:kms:us-east-1:123456789012:key/a' is disabled":   "Key '...' is disabled",
		"Account 123456789012 may not use\n subnet-0123456789012345a":  "Account ... may not use subnet-0123456789012345a",
		"Failed (request 0f8fad5b-d9cb-469f-a165-70867728950e). Sorry": "Failed (request ...). Sorry",
		"Encoded: " + strings.Repeat("aB3_-", 20):                      "Encoded: ...",
		"a" + strings.Repeat("é", 200):                                 "a" + strings.Repeat("é", 99) + "...",
	} {
		g.Expect(aws.Scrub(message)).To(Equal(want))
	}
}
