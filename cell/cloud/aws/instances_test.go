package aws_test

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud/aws"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/ec2"
)

func (a account) launchMany(count int) []string {
	var ids []string
	for range count {
		ids = append(ids, a.launch(a.request("")).ID)
	}
	return ids
}

func TestManyVMsAreListedAndTerminatedInFewCalls(t *testing.T) {
	a, fake := onFake(t, ec2.Options{})
	ids := a.launchMany(1100)
	a.Expect(a.states()).To(HaveLen(1100))
	a.Expect(a.Terminate(t.Context(), ids)).To(Succeed())
	a.Expect(fake.Calls()).To(Equal(map[string]int{
		run: 1100, "DescribeInstances": 2, "TerminateInstances": 6, "DescribeImages": 1, "DescribeSubnets": 1,
		"DescribeSecurityGroups": 1, "CreateSecurityGroup": 1, "AuthorizeSecurityGroupIngress": 1,
	}))
	a.Eventually(a.states).Should(HaveEach(cloud.Terminated))
}

func TestAListingIsWholeOrAnError(t *testing.T) {
	a, fake := onFake(t, ec2.Options{})
	a.launchMany(3)
	fake.SetFaults(ec2.Faults{PageSize: 1, Actions: []string{"DescribeInstances"}, SlowCalls: 1, Delay: duration(time.Second)})
	done := make(chan error)
	go func() {
		_, err := a.List(t.Context())
		done <- err
	}()
	a.Eventually(a.clock.HasWaiters).Should(BeTrue())
	fake.SetFaults(ec2.Faults{PageSize: 1, LostReplies: 1})
	a.clock.Step(time.Second)
	a.Expect(<-done).To(MatchError("no answer from AWS to DescribeInstances"))

	fake.SetFaults(ec2.Faults{PageSize: 1})
	a.Expect(a.states()).To(HaveLen(3))
}

func TestOnlyListShowsThatATerminateWorked(t *testing.T) {
	a, fake := onFake(t, ec2.Options{Faults: ec2.Faults{Lag: duration(5 * time.Minute)}})
	ids := a.launchMany(1)
	a.Expect(a.states()).To(BeEmpty())
	a.Expect(a.Terminate(t.Context(), ids)).To(Succeed())
	a.clock.Step(5 * time.Minute)
	a.Expect(a.states()).To(ConsistOf(cloud.Alive))

	fake.SetFaults(ec2.Faults{IgnoredTerminates: 1})
	a.Expect(a.Terminate(t.Context(), ids)).To(Succeed())
	a.Expect(a.states()).To(ConsistOf(cloud.Alive))

	fake.SetFaults(ec2.Faults{})
	a.end(ids[0])
	a.Expect(a.Terminate(t.Context(), ids)).To(Succeed())
	a.clock.Step(time.Hour)
	a.Expect(a.states()).To(BeEmpty())
	a.Expect(a.Terminate(t.Context(), ids)).To(Succeed())
}

func TestAnIDThatFailsHoldsUpNoOther(t *testing.T) {
	a, fake := onFake(t, ec2.Options{})
	ids := a.launchMany(aws.TerminateBatch + 1)
	fake.SetFaults(ec2.Faults{Protected: ids[3:4]})
	a.Expect(a.Terminate(t.Context(), ids)).To(MatchError(ContainSubstring(ids[3])))
	a.Expect(fake.Calls()["TerminateInstances"]).To(BeNumerically("<", 20))
	for _, instance := range fake.Instances() {
		a.Expect(instance.State == ec2.Running).To(Equal(instance.ID == ids[3]))
	}
}

func TestTerminateUnderRefusals(t *testing.T) {
	a, fake := onFake(t, ec2.Options{})
	ids := a.launchMany(8)
	fake.SetFaults(ec2.Faults{BadCredentials: true})
	a.Expect(a.Terminate(t.Context(), ids)).To(MatchError(ContainSubstring("rejects the credentials")))
	a.Expect(fake.Calls()).To(HaveKeyWithValue("TerminateInstances", 1))

	fake.SetFaults(ec2.Faults{Denied: []string{"TerminateInstances"}})
	a.Expect(a.Terminate(t.Context(), ids)).To(MatchError(ContainSubstring("denies TerminateInstances")))
	a.Expect(a.Terminate(t.Context(), []string{"i-0123456789abcdef0"})).To(Succeed())
}

func TestStatesAndReasons(t *testing.T) {
	shutdown, gone := make(chan struct{}), make(chan struct{})
	a, fake := onFake(t, ec2.Options{Boot: func(ctx context.Context, m ec2.Machine) error {
		if m.Type == "t3.nano" {
			<-shutdown
			return nil
		}
		<-ctx.Done()
		<-gone
		return nil
	}})
	defer close(gone)
	request := a.request("")
	request.Type = "t3.nano"
	off := a.launch(request)
	close(shutdown)
	request = a.request("")
	request.Market = infrav1.Spot
	reclaimed, stopped, alive := a.launch(request), a.launch(a.request("")), a.launch(a.request(""))
	a.Expect(fake.Stop(stopped.ID)).To(Succeed())
	a.Expect(fake.Reclaim(reclaimed.ID, 2*time.Minute)).To(Succeed())
	a.Expect(a.states()).To(HaveKeyWithValue(reclaimed.ID, cloud.Alive))
	a.clock.Step(2 * time.Minute)

	a.Eventually(a.List).WithArguments(t.Context()).Should(ConsistOf(
		alive,
		And(HaveField("ID", stopped.ID), HaveField("State", cloud.Stopped)),
		And(HaveField("ID", reclaimed.ID), HaveField("State", cloud.Terminating), HaveField("Reason", HavePrefix("Server.SpotInstanceTermination"))),
		And(HaveField("ID", off.ID), HaveField("State", cloud.Terminated), HaveField("Reason", HavePrefix("Client.InstanceInitiatedShutdown"))),
	))
}
