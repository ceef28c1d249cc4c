package aws_test

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud/aws"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/ec2"
)

// flood calls Launch back to back, and returns how far that moved the fake clock.
func (a account) flood(calls int) time.Duration {
	start := a.clock.Now()
	for range calls {
		_, _ = a.Launch(a.t.Context(), a.request(""))
	}
	return a.clock.Since(start)
}

func TestThrottlingIsRefusedAndNotRetried(t *testing.T) {
	a, fake := onFake(t, ec2.Options{Faults: ec2.Faults{Actions: []string{run}, Throttle: 1}})
	a.Expect(a.fail(a.request(""))).To(And(MatchError(cloud.ErrRefused), MatchError("refused by the cloud: AWS is throttling RunInstances")))
	a.Expect(fake.Calls()).To(HaveKeyWithValue(run, 1))
}

func TestLaunchesKeepToTheAccountsRate(t *testing.T) {
	for _, rate := range []float64{1, 2, 20} {
		a, fake := onFake(t, ec2.Options{Faults: ec2.Faults{LaunchRate: rate}})
		took := a.flood(200)
		made := len(fake.Instances())
		a.Expect(made).To(BeNumerically(">", 150), "too many calls were throttled at %v a second", rate)
		a.Expect(float64(made)/took.Seconds()).To(BeNumerically(">", 0.65*rate), "too slow for %v a second", rate)
	}
}

func TestThePaceRecoversFromThrottling(t *testing.T) {
	a, fake := onFake(t, ec2.Options{Faults: ec2.Faults{Actions: []string{run}, Throttle: 1}})
	a.Expect(a.flood(15)).To(BeNumerically("~", 20*time.Second, time.Second))
	fake.SetFaults(ec2.Faults{})
	a.flood(40)
	a.Expect(a.flood(100)).To(BeNumerically("<", time.Second))
}

func TestALaunchThatLeavesTheQueueIsRefused(t *testing.T) {
	a, fake := onFake(t, ec2.Options{})
	var err error
	a.Cloud, err = aws.OpenWithClock(t.Context(), a.settings, a.clock)
	a.Expect(err).NotTo(HaveOccurred())
	a.flood(5)

	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error)
	go func() {
		_, err := a.Launch(ctx, a.request(""))
		done <- err
	}()
	a.Eventually(a.clock.HasWaiters).Should(BeTrue())
	cancel()
	a.Expect(<-done).To(MatchError(cloud.ErrRefused))
	a.Expect(fake.Calls()).To(HaveKeyWithValue(run, 5))
}
