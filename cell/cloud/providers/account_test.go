package providers_test

import (
	"context"
	"net/http/httptest"
	"os"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud/providers"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/iaas"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/clouds"
)

// TestMain keeps the AWS SDK away from the developer's own files and from the metadata service.
func TestMain(m *testing.M) {
	_ = os.Unsetenv("AWS_PROFILE")
	for name, value := range map[string]string{"EC2_METADATA_DISABLED": "true", "CONFIG_FILE": os.DevNull, "SHARED_CREDENTIALS_FILE": os.DevNull} {
		_ = os.Setenv("AWS_"+name, value)
	}
	SetDefaultEventuallyTimeout(time.Minute)
	m.Run()
}

// account is a local cloud, and a class that is open there.
type account struct {
	*WithT
	cloud.Cloud
	ctx      context.Context
	kind     clouds.Kind
	fake     iaas.Cloud
	settings cloud.Settings
	// machines has each iaas.Machine by its id.
	machines *sync.Map
	small    cloud.Offering
}

func newAccount(t *testing.T, kind clouds.Kind) account {
	a := account{WithT: NewWithT(t), ctx: t.Context(), kind: kind, machines: &sync.Map{}}
	a.fake = kind.New(func(ctx context.Context, m iaas.Machine) error {
		a.machines.Store(m.ID, m)
		return iaas.Idle(ctx, m)
	}, clouds.NewRange())
	server := httptest.NewServer(a.fake)
	t.Cleanup(server.Close)
	t.Cleanup(a.fake.Close)
	a.settings = cloud.Settings{
		Owner: string(uuid.NewUUID()), Credentials: kind.Credentials(true),
		Class: &infrav1.CellClass{ObjectMeta: metav1.ObjectMeta{Name: "a.class"}, Spec: kind.Class(server.URL, "cloud-keys")},
	}
	a = a.restarted()
	a.small = a.offerings(kind.Small, infrav1.OnDemand)[0]
	return a
}

// with opens a changed copy of the class.
func (a account) with(change func(*cloud.Settings)) account {
	a.settings.Class = a.settings.Class.DeepCopy()
	change(&a.settings)
	var err error
	a.Cloud, err = providers.Open(a.ctx, a.settings)
	a.Expect(err).NotTo(HaveOccurred())
	return a
}

func (a account) restarted() account { return a.with(func(*cloud.Settings) {}) }

func (a account) class(name string) account {
	return a.with(func(s *cloud.Settings) { s.Class.Name = name })
}

func (a account) offerings(name string, market infrav1.Market) (found []cloud.Offering) {
	a.THelper()
	a.Expect(a.Offerings(a.ctx)).To(ContainElement(And(HaveField("Type", name), HaveField("Market", market)), &found))
	return found
}

// request returns a launch with a new token.
func (a account) request(tenant string) cloud.Launch {
	return cloud.Launch{
		CellLaunch: infrav1.CellLaunch{
			Token: string(uuid.NewUUID()), Type: a.small.Type, Architecture: "amd64", Zone: a.small.Zone, Subnet: a.small.Subnet,
			Market: infrav1.OnDemand, DiskGiB: 1,
		},
		Cell: string(uuid.NewUUID()), Tenant: tenant, Image: a.settings.Class.Spec.Images[0].ID, UserData: []byte{0x1f, 0x8b, 0, 0xff},
	}
}

func (a account) launch(request cloud.Launch) cloud.Instance {
	a.THelper()
	vm, err := a.Launch(a.ctx, request)
	a.Expect(err).NotTo(HaveOccurred())
	return vm
}

// fail returns the error of a launch.
func (a account) fail(request cloud.Launch) error {
	_, err := a.Launch(a.ctx, request)
	return err
}

func (a account) machine(vm cloud.Instance) iaas.Machine {
	a.THelper()
	a.Eventually(func() bool { _, ok := a.machines.Load(vm.ID); return ok }).Should(BeTrue())
	m, _ := a.machines.Load(vm.ID)
	return m.(iaas.Machine)
}

func (a account) states() (map[string]cloud.State, error) {
	vms, err := a.List(a.ctx)
	states := map[string]cloud.State{}
	for _, vm := range vms {
		states[vm.ID] = vm.State
	}
	return states, err
}

// end does as the node does: it terminates a VM until a listing shows it gone.
func (a account) end(vm cloud.Instance) {
	a.THelper()
	a.Eventually(func() ([]cloud.Instance, error) {
		_ = a.Terminate(a.ctx, []string{vm.ID})
		return a.List(a.ctx)
	}).Should(ContainElement(And(HaveField("ID", vm.ID), HaveField("Token", vm.Token), HaveField("State", cloud.Terminated))))
}
