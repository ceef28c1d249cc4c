package aws_test

import (
	"net/netip"
	"testing"

	. "github.com/onsi/gomega"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/ec2"
)

// contract is what must hold in any EC2 that has no faults. It looks only through the interface.
var contract = map[string]func(account){
	"offerings have the allowed types in every subnet and market": func(a account) {
		a = a.with(func(s *cloud.Settings) { s.Class.Spec.Types = infrav1.Patterns{"t3.micro", "g4dn.x*", "mac*"} })
		offerings, err := a.Offerings(a.t.Context())
		a.Expect(err).NotTo(HaveOccurred())
		a.Expect(offerings).To(HaveLen(2 * 2 * 2))
		a.Expect(offerings).To(HaveEach(HaveField("Price", BeNumerically(">", 0))))
		a.Expect(a.offering("g4dn.xlarge", a.subnet.Zone, infrav1.Spot)).To(And(
			HaveField("Architecture", infrav1.Architecture("amd64")), HaveField("Subnet", a.subnet.ID),
			HaveField("CPUs", int64(4)), HaveField("Memory", int64(16<<30)), HaveField("GPUs", int64(1))))
	},

	"a VM is launched, listed and terminated": func(a account) {
		for _, market := range []infrav1.Market{infrav1.OnDemand, infrav1.Spot} {
			request := a.request("red")
			request.Market = market
			vm := a.launch(request)
			a.Expect(vm).To(And(
				HaveField("Cell", request.Cell), HaveField("Token", request.Token), HaveField("State", cloud.Alive),
				HaveField("Region", ec2.Region), HaveField("ProviderID", "aws:///"+a.subnet.Zone+"/"+vm.ID)))
			a.Expect(a.subnet.Prefix.Contains(netip.MustParseAddr(vm.HostIP))).To(BeTrue())
			a.Expect(a.List(a.t.Context())).To(ContainElement(vm))

			a.end(vm.ID)
			a.Expect(a.List(a.t.Context())).To(ContainElement(And(
				HaveField("Token", request.Token), HaveField("Reason", ContainSubstring("UserInitiatedShutdown")))))
		}
	},

	"a class sees only its own VMs": func(a account) {
		others := []account{a.class("other"), a.with(func(s *cloud.Settings) { s.Owner += "-other" })}
		for _, each := range append(others, a) {
			vm := each.launch(a.request("red"))
			a.Expect(each.states()).To(Equal(map[string]cloud.State{vm.ID: cloud.Alive}))
		}
	},

	"an unknown id is no error and holds up no other": func(a account) {
		first, spared, last := a.launch(a.request("")), a.launch(a.request("")), a.launch(a.request(""))
		a.Expect(a.Terminate(a.t.Context(), nil)).To(Succeed())
		a.Expect(a.Terminate(a.t.Context(), []string{"i-0123456789abcdef0", first.ID, "nonsense", last.ID})).To(Succeed())
		a.Eventually(a.states).Should(Equal(map[string]cloud.State{first.ID: cloud.Terminated, spared.ID: cloud.Alive, last.ID: cloud.Terminated}))
	},

	"a restarted node launches into the group it made before": func(a account) {
		a.launch(a.request("red"))
		a.class("default").launch(a.request("red"))
		a.Expect(a.states()).To(HaveLen(2))
	},

	"a tenant that another class tidied away can come back": func(a account) {
		a.end(a.launch(a.request("red")).ID)
		a.Expect(a.class("other").CleanUp(a.t.Context(), nil)).To(BeTrue())
		a.launch(a.request("red"))
	},

	"a VM is given to a tenant": func(a account) {
		vm := a.launch(a.request(""))
		a.Expect(a.Cloud.(cloud.Assigner).Assign(a.t.Context(), cloud.Assignment{ID: vm.ID, Subnet: a.subnet.ID, Cell: "heir", Tenant: "red"})).To(Succeed())
		a.Expect(a.List(a.t.Context())).To(ConsistOf(And(HaveField("Cell", "heir"), HaveField("Token", vm.Token))))
	},

	"a wrong subnet or image is refused by name": func(a account) {
		request := a.request("")
		request.Subnet = "subnet-0123456789abcdef0"
		a.Expect(a.fail(request)).To(And(MatchError(cloud.ErrRefused), MatchError(ContainSubstring(request.Subnet))))
		request = a.request("")
		request.Image = "ami-0123456789abcdef0"
		a.Expect(a.fail(request)).To(And(MatchError(cloud.ErrRefused), MatchError(ContainSubstring(request.Image))))
		a.Expect(a.states()).To(BeEmpty())
	},
}

func TestContract(t *testing.T) {
	for name, check := range contract {
		t.Run(name, func(t *testing.T) {
			a, _ := onFake(t, ec2.Options{})
			check(a)
		})
	}
}
