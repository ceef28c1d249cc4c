package aws_test

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/ec2"
)

const run = "RunInstances"

// leaveOpen matches an error after which there may be a VM.
func leaveOpen() types.GomegaMatcher {
	return And(HaveOccurred(), Not(MatchError(cloud.ErrRefused)), Not(MatchError(cloud.ErrNoCapacity)))
}

func TestLaunchAppliesTheClass(t *testing.T) {
	machines := make(chan ec2.Machine, 1)
	a, fake := onFake(t, ec2.Options{SecurityGroups: []string{"sg-shared"}, Boot: func(ctx context.Context, m ec2.Machine) error {
		machines <- m
		<-ctx.Done()
		return nil
	}})
	a = a.with(func(s *cloud.Settings) {
		s.Class.Spec.Tags = map[string]string{"team": "infra", keys.Owner: "forged"}
		spec := s.Class.Spec.AWS
		spec.SecurityGroups, spec.InstanceProfile, spec.PublicIP, spec.KMSKey = []string{"sg-shared"}, "cells", true, "alias/cells"
	})
	request := a.request("red")
	request.Market, request.UserData = infrav1.Spot, []byte{0x1f, 0x8b, 0, 0xff}
	vm := a.launch(request)

	tags := map[string]string{
		"Name": "nested-cell-" + request.Cell, "team": "infra", keys.Owner: a.settings.Owner, keys.CellClass: "default",
		keys.Cell: request.Cell, keys.LaunchToken: request.Token, keys.Tenant: "red",
	}
	made := fake.Instances()[0]
	a.Expect(made.Tags).To(Equal(tags))
	a.Expect(made.OtherTags).To(Equal(map[string]map[string]string{"volume": tags, "network-interface": tags, "spot-instances-request": tags}))
	a.Expect(made.Volumes).To(ConsistOf(ec2.Volume{Device: "/dev/sda1", SizeGiB: 20, Encrypted: true, KMSKey: "alias/cells", DeleteOnTermination: true}))
	a.Expect(made).To(And(
		HaveField("Token", request.Token), HaveField("Type", "t3.micro"), HaveField("Market", "spot"), HaveField("Profile", "cells"),
		HaveField("Groups", ConsistOf("sg-shared", fake.Groups()[1].ID)),
		HaveField("MetadataTokens", "required"), HaveField("MetadataHops", 1), HaveField("TerminateOnShutdown", true)))
	a.Expect(a.List(t.Context())).To(ConsistOf(HaveField("PublicIP", made.PublicIP.String())))

	machine := <-machines
	a.Expect(machine.UserData).To(Equal(request.UserData))
	a.Expect([]string{vm.HostIP, vm.PodIP}).To(Equal([]string{machine.HostIP.String(), machine.PodIP.String()}))
}

func TestLaunchIsPrivateAndOnDemandUnlessAsked(t *testing.T) {
	a, fake := onFake(t, ec2.Options{})
	a.Expect(a.launch(a.request("")).PublicIP).To(BeEmpty())
	a.Expect(fake.Instances()).To(ConsistOf(And(
		HaveField("Market", "on-demand"), HaveField("Profile", ""), HaveField("Tags", Not(HaveKey(keys.Tenant))))))
}

func TestTheOnlyDiskIsTheImagesRootDevice(t *testing.T) {
	a, fake := onFake(t, ec2.Options{Images: []ec2.Image{
		{ID: ec2.ImageAMD64, Architecture: "x86_64", RootDevice: "/dev/xvda", SizeGiB: 30, DataDevice: "/dev/sdf"},
	}})
	a = a.with(func(s *cloud.Settings) { s.Class.Spec.Disk.Encrypted, s.Class.Spec.AWS.KMSKey = new(false), "unused" })
	a.launch(a.request(""))
	a.Expect(fake.Instances()[0].Volumes).To(ConsistOf(ec2.Volume{Device: "/dev/xvda", SizeGiB: 30, DeleteOnTermination: true}))
}

func TestLimitsOnUserDataAndToken(t *testing.T) {
	a, fake := onFake(t, ec2.Options{})
	request := a.request("")
	request.Token, request.UserData = fmt.Sprintf("%064d", 1), make([]byte, 16<<10)
	a.launch(request)
	for _, token := range []string{"", request.Token + "1"} {
		request.Token = token
		a.Expect(a.fail(request)).To(And(MatchError(cloud.ErrRefused), MatchError(ContainSubstring("token"))))
	}
	request.Token, request.UserData = "2", make([]byte, 16<<10+1)
	a.Expect(a.fail(request)).To(MatchError("refused by the cloud: the user data has 16385 bytes, and EC2 takes 16384"))
	a.Expect(fake.Instances()).To(HaveLen(1))
}

func TestALaunchWithNoGoodReplyIsSentOnceAndSafeToRepeat(t *testing.T) {
	for name, faults := range map[string]ec2.Faults{"lost": {LostReplies: 1}, "internal error": {ServerErrors: 1}} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("AWS_MAX_ATTEMPTS", "5")
			faults.Actions = []string{run}
			a, fake := onFake(t, ec2.Options{Faults: faults})
			request := a.request("red")
			a.Expect(a.fail(request)).To(leaveOpen())
			a.Expect(fake.Calls()).To(HaveKeyWithValue(run, 1))

			// The repeat is identical even after a restart, so it needs no listing.
			fake.SetFaults(ec2.Faults{Lag: duration(5 * time.Minute), CapacityErrors: 1})
			vm := a.class("default").launch(request)
			a.Expect(fake.Instances()).To(ConsistOf(HaveField("ID", vm.ID)))
		})
	}
}

func TestARepeatWithOtherParametersFindsTheFirstVM(t *testing.T) {
	a, fake := onFake(t, ec2.Options{Faults: ec2.Faults{Lag: duration(5 * time.Minute)}})
	a.launch(a.request("red"))
	request := a.request("red")
	first := a.launch(request)
	a = a.with(func(s *cloud.Settings) { s.Class.Spec.Tags = map[string]string{"new": "tag"} })
	request.UserData = []byte("other")

	a.Expect(a.fail(request)).To(leaveOpen())
	a.clock.Step(5 * time.Minute)
	a.Expect(a.launch(request)).To(Equal(first))

	fake.SetFaults(ec2.Faults{Denied: []string{"DescribeInstances"}})
	a.Expect(a.fail(request)).To(leaveOpen())
	a.Expect(fake.Instances()).To(HaveLen(2))
}

func TestATokenStaysUsedAfterItsVMAndGroupAreGone(t *testing.T) {
	a, fake := onFake(t, ec2.Options{})
	request := a.request("red")
	first := a.launch(request)
	a.end(first.ID)
	a.Expect(a.CleanUp(t.Context(), nil)).To(BeTrue())
	a.Expect(a.launch(request)).To(And(HaveField("ID", first.ID), HaveField("State", cloud.Terminated)))
	a.Expect(fake.Instances()).To(HaveLen(1))
}

func TestARepeatFindsItsTerminatedVM(t *testing.T) {
	a, _ := onFake(t, ec2.Options{})
	request := a.request("red")
	first := a.launch(request)
	a.end(first.ID)
	a.Expect(a.launch(request)).To(And(HaveField("ID", first.ID), HaveField("State", cloud.Terminated)))
}

func TestCapacityErrors(t *testing.T) {
	a, fake := onFake(t, ec2.Options{})
	for _, code := range []string{"InsufficientInstanceCapacity", "Unsupported", "VcpuLimitExceeded", "MaxSpotInstanceCountExceeded"} {
		fake.SetFaults(ec2.Faults{NoCapacity: []ec2.Shortage{{Type: "t3.micro", Zone: a.subnet.Zone, Code: code}}})
		a.Expect(a.fail(a.request(""))).To(And(MatchError(cloud.ErrNoCapacity), MatchError("no capacity: RunInstances: "+code)))
	}
	a.Expect(fake.Calls()).To(HaveKeyWithValue(run, 4))
	a.Expect(fake.Instances()).To(BeEmpty())
	a.subnet = ec2.DefaultSubnets()[1]
	a.launch(a.request(""))
}

func TestAFullSubnetHasNoCapacity(t *testing.T) {
	a, _ := onFake(t, ec2.Options{Subnets: []ec2.Subnet{{ID: "subnet-1", Zone: "us-east-1a", Prefix: netip.MustParsePrefix("10.0.0.0/29")}}})
	a.launch(a.request(""))
	a.Expect(a.fail(a.request(""))).To(MatchError(cloud.ErrNoCapacity))
}

func TestASlowLaunchHoldsUpNoOtherAndMayStillHappen(t *testing.T) {
	a, fake := onFake(t, ec2.Options{Faults: ec2.Faults{Actions: []string{run}, SlowCalls: 1, Delay: duration(time.Hour)}})
	ctx, cancel := context.WithCancel(t.Context())
	slow, request := make(chan error), a.request("red")
	go func() {
		_, err := a.Launch(ctx, request)
		slow <- err
	}()
	a.Eventually(a.clock.HasWaiters).Should(BeTrue())
	fake.SetFaults(ec2.Faults{})
	a.launch(a.request("red"))

	cancel()
	a.Expect(<-slow).To(And(leaveOpen(), MatchError(context.Canceled)))
	a.clock.Step(time.Hour)
	a.Eventually(fake.Instances).Should(HaveLen(2))
	a.Expect(a.launch(request).ID).To(Equal(fake.Instances()[1].ID))
}

func TestOneVMForEachTokenUnderAllFaults(t *testing.T) {
	const cells = 100
	a, fake := onFake(t, ec2.Options{Faults: ec2.Faults{
		Seed: 4, Throttle: 0.1, LostReplies: 0.2, ServerErrors: 0.1, CapacityErrors: 0.2, LaunchRate: 2,
		Lag: duration(5 * time.Second), GroupLag: duration(time.Second), PageSize: 20,
	}})
	var mu sync.Mutex
	var workers sync.WaitGroup
	want := map[string]string{}
	for n := range cells {
		workers.Go(func() {
			tenant := fmt.Sprint("tenant-", n%3)
			request := a.request(tenant)
			for try := range 200 {
				request.UserData = []byte{byte(try % 2)}
				vm, err := a.Launch(t.Context(), request)
				if errors.Is(err, cloud.ErrNoCapacity) {
					request = a.request(tenant)
				} else if err == nil {
					mu.Lock()
					defer mu.Unlock()
					want[vm.ID] = request.Token
					return
				}
			}
		})
	}
	workers.Wait()
	made := map[string]string{}
	for _, instance := range fake.Instances() {
		made[instance.ID] = instance.Token
	}
	a.Expect(made).To(And(HaveLen(cells), Equal(want)))
	a.Expect(fake.Groups()).To(HaveLen(3))
}
