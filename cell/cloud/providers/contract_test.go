package providers_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/iaas"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/clouds"
)

func TestContract(t *testing.T) {
	for _, kind := range clouds.All {
		for _, checks := range []map[string]func(account){inHealth, underFaults} {
			for name, check := range checks {
				t.Run(kind.Name+"/"+name, func(t *testing.T) {
					t.Parallel()
					check(newAccount(t, kind))
				})
			}
		}
	}
}

// leaveOpen matches an error after which there may be a VM.
func leaveOpen() OmegaMatcher {
	return And(HaveOccurred(), Not(MatchError(cloud.ErrRefused)), Not(MatchError(cloud.ErrNoCapacity)))
}

func saying(text string) OmegaMatcher { return MatchError(ContainSubstring(text)) }

var inHealth = map[string]func(account){
	"offerings are the allowed types in each zone and market": func(a account) {
		a = a.with(func(s *cloud.Settings) { s.Class.Spec.Types = infrav1.Patterns{a.kind.Small, a.kind.GPU} })
		a.Expect(cloud.Candidates(a.ctx, a.Cloud, cloud.Requirements{CPUs: 4})).To(And(HaveLen(2*2*2), HaveEach(HaveField("PriceEstimated", false))))
		a.Expect(a.offerings(a.kind.GPU, infrav1.Spot)).To(HaveEach(And(
			HaveField("CPUs", int64(4)), HaveField("Memory", int64(16<<30)), HaveField("GPUs", int64(1)),
			HaveField("Price", And(BeNumerically(">", 0), BeNumerically("<", a.offerings(a.kind.GPU, infrav1.OnDemand)[0].Price))))))
	},

	"a VM boots as asked, proves who it is, and ends": func(a account) {
		for _, market := range []infrav1.Market{infrav1.OnDemand, infrav1.Spot} {
			request := a.request("red")
			request.Market, request.Type = market, a.kind.GPU
			vm := a.launch(request)
			m := a.machine(vm)
			a.Expect(vm).To(And(
				HaveField("Cell", request.Cell), HaveField("Token", request.Token), HaveField("State", cloud.Alive), HaveField("PublicIP", ""),
				HaveField("HostIP", m.HostIP.String()), HaveField("PodIP", m.PodIP.String()), HaveField("ProviderID", HavePrefix(a.kind.Name+"://"))))
			a.Expect(m).To(And(HaveField("UserData", request.UserData), HaveField("GPUs", 1)))
			a.Expect(a.Identify(a.kind.Proof(m))).To(Equal(vm.ID))
			a.Expect(a.Identify(a.kind.Proof(m)[1:])).Error().To(HaveOccurred())
			a.Expect(a.List(a.ctx)).To(ContainElement(vm))
			a.end(vm)
		}
		a.Expect(a.fake.VMs()).To(And(HaveLen(2), HaveEach(HaveField("Gone", true))))
	},

	"a class sees only its own VMs": func(a account) {
		for _, each := range []account{a.class("a-class"), a.with(func(s *cloud.Settings) { s.Owner += "-other" }), a} {
			vm := each.launch(a.request("red"))
			a.Expect(each.states()).To(Equal(map[string]cloud.State{vm.ID: cloud.Alive}))
		}
	},

	"a tenant's VMs share a peer group across classes, and no other's": func(a account) {
		peerGroup := func(in account, tenant string) string { return a.machine(in.launch(a.request(tenant))).PeerGroup }
		red := peerGroup(a, "red")
		a.Expect(peerGroup(a.class("other"), "red")).To(And(Equal(red), Not(BeEmpty())))
		a.Expect([]string{peerGroup(a, "blue"), peerGroup(a, "")}).NotTo(ContainElement(BeElementOf(red, "")))
	},

	"a VM that is given to a tenant joins its peer group, even one that was cleaned up": func(a account) {
		a.end(a.launch(a.request("red")))
		a.Expect(a.class("other").CleanUp(a.ctx, nil)).To(BeTrue())
		vm := a.launch(a.request(""))
		to := cloud.Assignment{ID: vm.ID, Subnet: a.small.Subnet, Cell: "heir", Tenant: "red"}
		a.Expect(a.Cloud.(cloud.Assigner).Assign(a.ctx, to)).To(Succeed())
		a.Expect(a.CleanUp(a.ctx, []string{"red"})).To(BeTrue())
		a.Expect(a.fake.VMs()).To(ContainElement(iaas.VM{ID: vm.ID, Cell: "heir", PeerGroup: a.machine(a.launch(a.request("red"))).PeerGroup}))
		a.Expect(a.fake.PeerGroups()).To(HaveLen(1))
		a.end(vm)
		a.Expect(a.Cloud.(cloud.Assigner).Assign(a.ctx, to)).NotTo(Succeed())
	},

	"tidying spares what is wanted or in use": func(a account) {
		other := a.class("other")
		red, blue := a.launch(a.request("red")), other.launch(a.request("blue"))
		a.Expect(a.CleanUp(a.ctx, nil)).To(BeFalse())
		a.end(red)
		a.Expect(a.CleanUp(a.ctx, []string{"red"})).To(BeTrue())
		a.Expect(a.fake.PeerGroups()).To(HaveLen(2))
		other.end(blue)
		a.Expect(other.CleanUp(a.ctx, nil)).To(BeTrue())
		a.Expect(a.fake.PeerGroups()).To(BeEmpty())
		a.Expect(a.machine(a.launch(a.request("red"))).PeerGroup).NotTo(BeEmpty())
	},

	"a token makes one VM, whatever has changed and even once it is gone": func(a account) {
		request := a.request("red")
		first := a.launch(request)
		request.UserData = []byte("other")
		a.Expect(a.restarted().launch(request)).To(Equal(first))
		a.end(first)
		a.Expect(a.restarted().launch(request)).To(And(HaveField("ID", first.ID), HaveField("State", cloud.Terminated)))
		a.Expect(a.fake.VMs()).To(HaveLen(1))
	},

	"a stopped VM is not gone, and a reclaimed one is": func(a account) {
		request := a.request("")
		request.Market = infrav1.Spot
		reclaimed, stopped := a.launch(request), a.launch(a.request(""))
		a.Expect(errors.Join(a.fake.Stop(stopped.ID), a.fake.Reclaim(reclaimed.ID, 0))).To(Succeed())
		a.Eventually(a.states).Should(Equal(map[string]cloud.State{stopped.ID: cloud.Stopped, reclaimed.ID: cloud.Terminated}))
		a.end(stopped)
	},

	"a restarted node learns that a VM went while it was down": func(a account) {
		vm := a.launch(a.request(""))
		a.Expect(a.fake.Terminate(vm.ID)).To(Succeed())
		a.Eventually(a.fake.VMs).Should(HaveEach(HaveField("Gone", true)))
		a.restarted().end(vm)
	},

	"a wrong subnet, image or type is refused by name": func(a account) {
		subnet, image, machine := a.request(""), a.request(""), a.request("")
		subnet.Subnet, image.Image, machine.Type = "subnet-0f", image.Image+"0", "z9-huge"
		for name, request := range map[string]cloud.Launch{subnet.Subnet: subnet, image.Image: image, machine.Type: machine} {
			a.Expect(a.fail(request)).To(And(MatchError(cloud.ErrRefused), saying(name)))
		}
		a.Expect(a.fake.VMs()).To(BeEmpty())
	},
}

var underFaults = map[string]func(account){
	"a launch with no good reply is safe to repeat": func(a account) {
		for n, faults := range []iaas.Faults{{LostReplies: 1}, {ServerErrors: 1}} {
			faults.Actions = []string{a.kind.Launch}
			a.fake.SetFaults(faults)
			request := a.request("red")
			a.Expect(a.fail(request)).To(leaveOpen())
			a.fake.SetFaults(iaas.Faults{Lag: metav1.Duration{Duration: time.Hour}, CapacityErrors: 1})
			vm := a.restarted().launch(request)
			a.Expect(a.fake.VMs()).To(And(HaveLen(n+1), ContainElement(HaveField("ID", vm.ID))))
		}
	},

	"no capacity and throttling make no VM, and say so": func(a account) {
		a.fake.SetFaults(iaas.Faults{NoCapacity: []iaas.Shortage{{Zone: a.small.Zone}}})
		a.Expect(a.fail(a.request(""))).To(MatchError(cloud.ErrNoCapacity))
		a.fake.SetFaults(iaas.Faults{Actions: []string{a.kind.Launch}, Throttle: 1})
		a.Expect(a.fail(a.request(""))).To(And(MatchError(cloud.ErrRefused), saying("throttling")))
		a.Expect(a.fake.VMs()).To(BeEmpty())
	},

	"bad credentials and missing rights are named by their source": func(a account) {
		wrong := a.with(func(s *cloud.Settings) { s.Credentials = a.kind.Credentials(false) })
		a.Expect(wrong.List(a.ctx)).Error().To(saying("rejects the credentials from the Secret cloud-keys"))
		a.Expect(wrong.fail(a.request(""))).To(And(MatchError(cloud.ErrRefused), saying("the Secret cloud-keys")))
		a.fake.SetFaults(iaas.Faults{Denied: []string{a.kind.Launch}})
		a.Expect(a.fail(a.request(""))).To(And(MatchError(cloud.ErrRefused),
			MatchError(HaveSuffix("denies "+a.kind.Launch+" to the credentials from the Secret cloud-keys"))))
	},

	"a VM that listings lag behind is not taken for gone": func(a account) {
		a.fake.SetFaults(iaas.Faults{Lag: metav1.Duration{Duration: time.Hour}})
		vm := a.launch(a.request(""))
		a.Expect(a.states()).To(BeEmpty())
		a.fake.SetFaults(iaas.Faults{})
		a.Expect(a.states()).To(Equal(map[string]cloud.State{vm.ID: cloud.Alive}))
	},

	"a listing has every page, or fails": func(a account) {
		for range 3 {
			a.launch(a.request(""))
		}
		a.fake.SetFaults(iaas.Faults{PageSize: 1})
		a.Expect(a.restarted().states()).To(HaveLen(3))
		a.fake.SetFaults(iaas.Faults{PageSize: 1, ServerErrors: 1})
		a.Expect(a.List(a.ctx)).Error().To(saying(a.kind.List))
	},

	"only a listing shows that a terminate worked": func(a account) {
		vm := a.launch(a.request(""))
		a.fake.SetFaults(iaas.Faults{IgnoredTerminates: 1})
		a.Expect(a.Terminate(a.ctx, []string{vm.ID})).To(Succeed())
		a.Expect(a.states()).To(ConsistOf(cloud.Alive))
	},

	"an id that is unknown or fails holds up no other": func(a account) {
		kept, ended := a.launch(a.request("")), a.launch(a.request(""))
		a.Expect(a.Terminate(a.ctx, []string{"nonsense"})).To(Succeed())
		a.fake.SetFaults(iaas.Faults{Protected: []string{kept.ID}})
		a.Expect(a.Terminate(a.ctx, []string{kept.ID, "nonsense", ended.ID})).To(HaveOccurred())
		a.Eventually(a.states).Should(Equal(map[string]cloud.State{kept.ID: cloud.Alive, ended.ID: cloud.Terminated}))
	},

	"a slow launch holds up no other": func(a account) {
		a.fake.SetFaults(iaas.Faults{Actions: []string{a.kind.Launch}, SlowCalls: 1, Delay: metav1.Duration{Duration: time.Hour}})
		hasty, slow := a, make(chan error)
		ctx, cancel := context.WithCancel(a.ctx)
		hasty.ctx = ctx
		go func() { slow <- hasty.fail(a.request("red")) }()
		a.Eventually(a.fake.Calls).Should(HaveKey(a.kind.Launch))
		a.fake.SetFaults(iaas.Faults{})
		a.launch(a.request("red"))
		cancel()
		a.Expect(<-slow).To(leaveOpen())
	},

	"without prices there are estimates": func(a account) {
		a.fake.SetFaults(iaas.Faults{Unpriced: []string{"*"}})
		a.Expect(a.restarted().Offerings(a.ctx)).To(HaveEach(And(HaveField("PriceEstimated", true), HaveField("Price", BeNumerically(">", 0)))))
	},

	"all faults at once make one VM for each token, and leak none": func(a account) {
		a.fake.SetFaults(iaas.Faults{Seed: 4, LostReplies: 0.15, ServerErrors: 0.1, CapacityErrors: 0.2, IgnoredTerminates: 0.3, PageSize: 3})
		vms := make([]cloud.Instance, 8)
		var launches sync.WaitGroup
		for n := range vms {
			launches.Go(func() {
				request := a.request(fmt.Sprint("tenant-", n%3))
				for err, tries := cloud.ErrRefused, 0; err != nil && tries < 200; tries++ {
					if vms[n], err = a.Launch(a.ctx, request); errors.Is(err, cloud.ErrNoCapacity) {
						request = a.request(request.Tenant)
					}
				}
			})
		}
		launches.Wait()
		for _, vm := range vms {
			a.end(vm)
		}
		a.Expect(a.fake.VMs()).To(And(HaveLen(len(vms)), HaveEach(HaveField("Gone", true))))
		a.Eventually(a.CleanUp).WithArguments(a.ctx, []string{}).Should(BeTrue())
		a.Expect(a.fake.PeerGroups()).To(BeEmpty())
	},
}
