package aws_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud/aws/metadata"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/ec2"
)

// metadataAt returns a client of a service on loopback.
func metadataAt(t *testing.T, service http.Handler) cloud.Metadata {
	server := httptest.NewServer(service)
	t.Cleanup(server.Close)
	t.Setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", server.URL)
	t.Setenv("AWS_EC2_METADATA_DISABLED", "")
	client, err := metadata.New(t.Context())
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return client
}

func TestAVMProvesWhoItIsAndLearnsOfItsEnd(t *testing.T) {
	machines := make(chan ec2.Machine, 1)
	a, fake := onFake(t, ec2.Options{Boot: func(ctx context.Context, m ec2.Machine) error {
		machines <- m
		<-ctx.Done()
		return nil
	}})
	request := a.request("red")
	request.Market = infrav1.Spot
	vm := a.launch(request)
	client := metadataAt(t, (<-machines).Metadata)
	a.Expect(client.Host()).To(Equal("127.0.0.1"))

	proof, err := client.Identity(t.Context())
	a.Expect(err).NotTo(HaveOccurred())
	a.Expect(a.Identify(proof)).To(Equal(vm.ID))

	a.Expect(client.ReclaimTime(t.Context())).To(BeZero())
	a.Expect(fake.Reclaim(vm.ID, 2*time.Minute)).To(Succeed())
	a.Expect(client.ReclaimTime(t.Context())).To(BeTemporally("==", a.clock.Now().Add(2*time.Minute).Truncate(time.Second)))
}

func TestMetadataIsNeverReadWithoutAToken(t *testing.T) {
	for _, status := range []int{http.StatusForbidden, http.StatusNotFound} {
		g := NewWithT(t)
		client := metadataAt(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodPut {
				w.WriteHeader(status)
			}
			_, _ = w.Write([]byte("{}"))
		}))
		g.Expect(client.Identity(t.Context())).Error().To(HaveOccurred())
		g.Expect(client.ReclaimTime(t.Context())).Error().To(HaveOccurred(), "status %d", status)
	}
}

func TestABadMetadataEndpointIsNamed(t *testing.T) {
	t.Setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", "127.0.0.1:1")
	NewWithT(t).Expect(metadata.New(t.Context())).Error().To(MatchError(ContainSubstring("AWS_EC2_METADATA_SERVICE_ENDPOINT")))
}
