package aws_test

import (
	"fmt"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/credentials"
	ec2sdk "github.com/aws/aws-sdk-go-v2/service/ec2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	clocktesting "k8s.io/utils/clock/testing"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud/aws"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/ec2"
)

// TestMain keeps the SDK away from the developer's own account and from the metadata service.
func TestMain(m *testing.M) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			_ = os.Unsetenv(name)
		}
	}
	_ = os.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	_ = os.Setenv("AWS_CONFIG_FILE", os.DevNull)
	_ = os.Setenv("AWS_SHARED_CREDENTIALS_FILE", os.DevNull)
	SetDefaultEventuallyTimeout(time.Minute)
	m.Run()
}

var identity = sync.OnceValue(func() ec2.Identity {
	pair, err := ec2.NewIdentity()
	if err != nil {
		panic(err)
	}
	return pair
})

// instantClock is a clock on which nobody waits: a wait moves the time instead.
type instantClock struct{ *clocktesting.FakeClock }

func (h instantClock) After(d time.Duration) <-chan time.Time {
	due := h.FakeClock.After(d)
	h.Step(d)
	return due
}

// account is somewhere to launch VMs, and a class that is open there.
type account struct {
	*WithT
	cloud.Cloud
	t        *testing.T
	clock    *clocktesting.FakeClock
	settings cloud.Settings
	subnet   ec2.Subnet
}

func newAccount(t *testing.T, clock *clocktesting.FakeClock, endpoint string, subnets []ec2.Subnet, images ...infrav1.CellImage) account {
	spec := &infrav1.AWSCells{
		Region: ec2.Region, Endpoint: endpoint, CredentialsSecret: "aws-keys", IdentityCertificate: identity().Certificate,
	}
	for _, subnet := range subnets {
		spec.Subnets = append(spec.Subnets, subnet.ID)
	}
	a := account{WithT: NewWithT(t), t: t, clock: clock, subnet: subnets[0], settings: cloud.Settings{
		Owner:       string(uuid.NewUUID()),
		Class:       &infrav1.CellClass{ObjectMeta: metav1.ObjectMeta{Name: "default"}, Spec: infrav1.CellClassSpec{AWS: spec, Images: images}},
		Credentials: map[string][]byte{"AWS_ACCESS_KEY_ID": []byte(ec2.AccessKey), "AWS_SECRET_ACCESS_KEY": []byte(ec2.SecretKey)},
	}}
	return a.with(func(*cloud.Settings) {})
}

// with opens a changed copy of the class, as a node would after a change or a restart.
func (a account) with(change func(*cloud.Settings)) account {
	a.t.Helper()
	a.settings.Class = a.settings.Class.DeepCopy()
	change(&a.settings)
	var err error
	a.Cloud, err = aws.OpenWithClock(a.t.Context(), a.settings, instantClock{a.clock})
	a.Expect(err).NotTo(HaveOccurred())
	return a
}

func (a account) class(name string) account {
	return a.with(func(s *cloud.Settings) { s.Class.Name = name })
}

// request returns a launch with a new token.
func (a account) request(tenant string) cloud.Launch {
	return cloud.Launch{
		CellLaunch: infrav1.CellLaunch{
			Token: string(uuid.NewUUID()), Type: "t3.micro", Architecture: "amd64",
			Zone: a.subnet.Zone, Subnet: a.subnet.ID, Market: infrav1.OnDemand, DiskGiB: 20,
		},
		Cell: string(uuid.NewUUID()), Tenant: tenant, Image: a.settings.Class.Spec.Images[0].ID, UserData: []byte("#cloud-config\n"),
	}
}

func (a account) launch(request cloud.Launch) cloud.Instance {
	a.t.Helper()
	instance, err := a.Launch(a.t.Context(), request)
	a.Expect(err).NotTo(HaveOccurred())
	return instance
}

// fail returns the error of a launch that must have one.
func (a account) fail(request cloud.Launch) error {
	a.t.Helper()
	_, err := a.Launch(a.t.Context(), request)
	a.Expect(err).To(HaveOccurred())
	return err
}

func (a account) states() (map[string]cloud.State, error) {
	instances, err := a.List(a.t.Context())
	states := map[string]cloud.State{}
	for _, instance := range instances {
		states[instance.ID] = instance.State
	}
	return states, err
}

// end terminates a VM and waits until it is gone.
func (a account) end(id string) {
	a.t.Helper()
	a.Expect(a.Terminate(a.t.Context(), []string{id})).To(Succeed())
	a.Eventually(a.states).Should(HaveKeyWithValue(id, cloud.Terminated))
}

func (a account) offering(name, zone string, market infrav1.Market) (cloud.Offering, error) {
	offerings, err := a.Offerings(a.t.Context())
	if err != nil {
		return cloud.Offering{}, err
	}
	for _, o := range offerings {
		if o.Type == name && o.Zone == zone && o.Market == market {
			return o, nil
		}
	}
	return cloud.Offering{}, fmt.Errorf("no %s %s in %s", market, name, zone)
}

// onFake returns an account in a local cloud of its own.
func onFake(t *testing.T, options ec2.Options) (account, *ec2.Cloud) {
	clock := clocktesting.NewFakeClock(time.Now())
	options.Clock, options.Identity = clock, identity()
	if options.Subnets == nil {
		options.Subnets = ec2.DefaultSubnets()
	}
	fake := ec2.New(options)
	server := httptest.NewServer(fake)
	t.Cleanup(server.Close)
	t.Cleanup(fake.Close)
	return newAccount(t, clock, server.URL, options.Subnets,
		infrav1.CellImage{Architecture: "amd64", ID: ec2.ImageAMD64}, infrav1.CellImage{Architecture: "arm64", ID: ec2.ImageARM64}), fake
}

// sdk is a client for what the product never does.
func sdk(endpoint string) *ec2sdk.Client {
	return ec2sdk.New(ec2sdk.Options{
		Region: ec2.Region, BaseEndpoint: &endpoint, Credentials: credentials.NewStaticCredentialsProvider(ec2.AccessKey, ec2.SecretKey, ""),
	})
}

func duration(d time.Duration) metav1.Duration { return metav1.Duration{Duration: d} }
