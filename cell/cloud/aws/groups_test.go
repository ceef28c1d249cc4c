package aws_test

import (
	"net/netip"
	"testing"
	"time"

	ec2sdk "github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	. "github.com/onsi/gomega"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/ec2"
)

func groupTenants(fake *ec2.Cloud) []string {
	var tenants []string
	for _, group := range fake.Groups() {
		tenants = append(tenants, group.Tags[keys.Tenant])
	}
	return tenants
}

func TestEachTenantHasOneGroupThatAdmitsOnlyItself(t *testing.T) {
	a, fake := onFake(t, ec2.Options{})
	for _, class := range []account{a, a.class("gpu")} {
		for _, tenant := range []string{"red", "blue", ""} {
			class.launch(a.request(tenant))
		}
	}
	a.Expect(groupTenants(fake)).To(Equal([]string{"red", "blue", ""}))
	for n, instance := range fake.Instances() {
		group := fake.Groups()[n%3]
		a.Expect(instance.Groups).To(ConsistOf(group.ID))
		a.Expect(group.Ingress).To(ConsistOf(ec2.Rule{Protocol: "-1", Source: group.ID}))
	}
}

func TestAHalfMadeGroupIsFinished(t *testing.T) {
	a, fake := onFake(t, ec2.Options{Faults: ec2.Faults{Denied: []string{"AuthorizeSecurityGroupIngress"}}})
	a.Expect(a.fail(a.request("red"))).To(MatchError(cloud.ErrRefused))
	fake.SetFaults(ec2.Faults{})
	a.class("default").launch(a.request("red"))
	a.Expect(fake.Groups()).To(ConsistOf(HaveField("Ingress", HaveLen(1))))
}

func TestANewGroupIsWaitedFor(t *testing.T) {
	a, fake := onFake(t, ec2.Options{Faults: ec2.Faults{GroupLag: duration(2 * time.Second)}})
	a.launch(a.request("red"))

	fake.SetFaults(ec2.Faults{GroupLag: duration(5 * time.Minute)})
	a.Expect(a.fail(a.request("blue"))).To(MatchError(cloud.ErrRefused))
	a.clock.Step(5 * time.Minute)
	a.launch(a.request("blue"))
	a.Expect(groupTenants(fake)).To(ConsistOf("red", "blue"))
}

func TestTidyRemovesOnlyWhatIsUnwantedAndUnused(t *testing.T) {
	a, fake := onFake(t, ec2.Options{})
	stranger := a.with(func(s *cloud.Settings) { s.Owner = "stranger" })
	stranger.end(stranger.launch(a.request("strange")).ID)
	for _, tenant := range []string{"", "kept", "gone"} {
		a.end(a.launch(a.request(tenant)).ID)
	}
	busy := a.launch(a.request("busy"))
	_, err := sdk(a.settings.Class.Spec.AWS.Endpoint).CreateSecurityGroup(t.Context(), &ec2sdk.CreateSecurityGroupInput{
		GroupName: new("copy"), Description: new("Has our tags"), VpcId: new(ec2.VPC),
		TagSpecifications: []types.TagSpecification{{ResourceType: types.ResourceTypeSecurityGroup, Tags: []types.Tag{
			{Key: new(keys.Owner), Value: &a.settings.Owner}, {Key: new(keys.Tenant), Value: new("copy")},
		}}},
	})
	a.Expect(err).NotTo(HaveOccurred())

	fake.SetFaults(ec2.Faults{PageSize: 1})
	a.Expect(a.CleanUp(t.Context(), []string{"", "kept"})).To(BeFalse())
	a.Expect(groupTenants(fake)).To(ConsistOf("strange", "copy", "", "kept", "busy"))
	a.Expect(a.CleanUp(t.Context(), []string{"", "kept", "busy"})).To(BeTrue())

	// A member that is not listed yet may be ours.
	fake.SetFaults(ec2.Faults{Lag: duration(time.Hour)})
	a.Expect(a.CleanUp(t.Context(), []string{"", "kept"})).To(BeFalse())

	fake.SetFaults(ec2.Faults{Denied: []string{"DeleteSecurityGroup"}})
	a.end(busy.ID)
	a.Expect(a.CleanUp(t.Context(), nil)).Error().To(MatchError(ContainSubstring("denies DeleteSecurityGroup")))
	fake.SetFaults(ec2.Faults{})
	a.Expect(a.CleanUp(t.Context(), nil)).To(BeTrue())
	a.Expect(groupTenants(fake)).To(ConsistOf("strange", "copy"))
}

func TestTheLastClassToUseAGroupRemovesIt(t *testing.T) {
	a, fake := onFake(t, ec2.Options{})
	other := a.class("other")
	first, second := a.launch(a.request("red")), other.launch(a.request("red"))
	a.Expect(a.CleanUp(t.Context(), nil)).To(BeFalse())
	a.end(first.ID)
	a.Expect(a.CleanUp(t.Context(), nil)).To(BeTrue())
	a.Expect(other.CleanUp(t.Context(), nil)).To(BeFalse())
	other.end(second.ID)
	a.Expect(other.CleanUp(t.Context(), nil)).To(BeTrue())
	a.Expect(fake.Groups()).To(BeEmpty())
}

func TestTidyAcrossVPCs(t *testing.T) {
	otherSubnet := ec2.Subnet{ID: "subnet-far", Zone: "us-east-1a", VPC: "vpc-far", Prefix: netip.MustParsePrefix("10.9.0.0/24")}
	a, fake := onFake(t, ec2.Options{Subnets: append(ec2.DefaultSubnets(), otherSubnet)})
	a.end(a.launch(a.request("red")).ID)
	moveTo := func(name, subnet string) account {
		return a.with(func(s *cloud.Settings) { s.Class.Name, s.Class.Spec.AWS.Subnets = name, []string{subnet} })
	}
	for _, subnet := range []string{otherSubnet.ID, "subnet-typo"} {
		a.Expect(moveTo("other", subnet).CleanUp(t.Context(), nil)).To(BeTrue())
		a.Expect(fake.Groups()).To(HaveLen(1))
	}

	moved := moveTo("default", otherSubnet.ID)
	moved.subnet = otherSubnet
	moved.end(moved.launch(moved.request("red")).ID)
	a.Expect(fake.Groups()).To(HaveLen(2))
	a.Expect(moved.CleanUp(t.Context(), nil)).To(BeTrue())
	a.Expect(fake.Groups()).To(BeEmpty())
}

func TestTidyWhileALaunchIsOnItsWay(t *testing.T) {
	a, fake := onFake(t, ec2.Options{Faults: ec2.Faults{Actions: []string{run}, SlowCalls: 1, Delay: duration(time.Minute)}})
	done := make(chan error)
	go func() {
		_, err := a.Launch(t.Context(), a.request("red"))
		done <- err
	}()
	a.Eventually(a.clock.HasWaiters).Should(BeTrue())
	fake.SetFaults(ec2.Faults{})
	a.Expect(a.CleanUp(t.Context(), nil)).To(BeTrue())
	a.Expect(fake.Groups()).To(BeEmpty())
	a.clock.Step(time.Minute)
	a.Expect(<-done).To(Succeed())
	a.Expect(fake.Instances()).To(ConsistOf(HaveField("Groups", ConsistOf(fake.Groups()[0].ID))))
}

func TestADenialMayHideARemovedGroup(t *testing.T) {
	a, fake := onFake(t, ec2.Options{})
	a.end(a.launch(a.request("red")).ID)
	a.Expect(a.class("other").CleanUp(t.Context(), nil)).To(BeTrue())
	fake.SetFaults(ec2.Faults{Denied: []string{run}})
	for range 2 {
		a.Expect(a.fail(a.request("red"))).To(MatchError(cloud.ErrRefused))
	}
	a.Expect(groupTenants(fake)).To(ConsistOf("red"))
}
