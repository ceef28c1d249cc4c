package aws_test

import (
	"context"
	"net/netip"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/cellcost"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/ec2"
)

const getProducts, spotHistory = "GetProducts", "DescribeSpotPriceHistory"

// quote is an offering's price.
type quote struct {
	Dollars   infrav1.Dollars
	Estimated bool
}

// quotes returns a type's on-demand and spot price.
func (a account) quotes(name string) ([]quote, error) {
	var quotes []quote
	for _, market := range []infrav1.Market{infrav1.OnDemand, infrav1.Spot} {
		o, err := a.offering(name, a.subnet.Zone, market)
		if err != nil {
			return nil, err
		}
		quotes = append(quotes, quote{o.Price.Dollars(), o.PriceEstimated})
	}
	return quotes, nil
}

var (
	priced    = []quote{{"0.096", false}, {"0.0352", false}}
	estimated = []quote{{"0.136", true}, {"0.136", true}}
)

func TestOfferingsAreExactlyWhatLaunches(t *testing.T) {
	plain := func(name string, change func(*ec2.Type)) ec2.Type {
		t := ec2.Type{Name: name, Architecture: "x86_64", CPUs: 2, MemoryMiB: 4096, OnDemand: 0.1}
		change(&t)
		return t
	}
	a, _ := onFake(t, ec2.Options{
		Faults: ec2.Faults{PageSize: 2},
		Images: []ec2.Image{
			{ID: ec2.ImageAMD64, Architecture: "x86_64", RootDevice: "/dev/sda1", SizeGiB: 8, UEFIOnly: true}, ec2.DefaultImages()[1],
		},
		Types: []ec2.Type{
			plain("mac", func(t *ec2.Type) { t.Architecture = "arm64_mac" }),
			plain("one-address", func(t *ec2.Type) { t.OneAddress = true }),
			plain("bios", func(t *ec2.Type) { t.BIOSOnly = true }),
			plain("elsewhere", func(t *ec2.Type) { t.Zones = []string{"us-east-1f"} }),
			plain("radeon", func(t *ec2.Type) { t.GPUs, t.GPUMaker = 1, "AMD" }),
			plain("arm", func(t *ec2.Type) { t.Architecture, t.Zones, t.Spot = "arm64", []string{"us-east-1b"}, 0.01 }),
		},
	})
	offerings, err := a.Offerings(t.Context())
	a.Expect(err).NotTo(HaveOccurred())
	var names []string
	for _, o := range offerings {
		names = append(names, o.Type+" "+o.Zone+" "+string(o.Market))
		a.Expect(o.GPUs).To(BeZero())
		request := a.request("")
		request.Type, request.Subnet, request.Market = o.Type, o.Subnet, o.Market
		request.Image = map[infrav1.Architecture]string{"amd64": ec2.ImageAMD64, "arm64": ec2.ImageARM64}[o.Architecture]
		a.launch(request)
	}
	a.Expect(names).To(Equal([]string{"arm us-east-1b on-demand", "arm us-east-1b spot", "radeon us-east-1a on-demand", "radeon us-east-1b on-demand"}))

	a = a.with(func(s *cloud.Settings) { s.Class.Spec.Images = s.Class.Spec.Images[1:] })
	a.Expect(a.Offerings(t.Context())).To(HaveEach(HaveField("Type", "arm")))
}

func TestOfferingsNameWhatIsWrongWithTheClass(t *testing.T) {
	otherSubnet := ec2.Subnet{ID: "subnet-far", Zone: "us-east-1a", VPC: "vpc-far", Prefix: netip.MustParsePrefix("10.9.0.0/24")}
	a, _ := onFake(t, ec2.Options{Subnets: append(ec2.DefaultSubnets(), otherSubnet)})
	a.Expect(a.Offerings(t.Context())).Error().To(MatchError(ContainSubstring("more than one VPC")))
	a = a.with(func(s *cloud.Settings) { s.Class.Spec.AWS.Subnets = []string{"subnet-typo"} })
	a.Expect(a.Offerings(t.Context())).Error().To(MatchError(ContainSubstring("subnet-typo")))
	a = a.with(func(s *cloud.Settings) {
		s.Class.Spec.AWS.Subnets, s.Class.Spec.Images[0].ID = []string{otherSubnet.ID}, ec2.ImageARM64
	})
	a.Expect(a.Offerings(t.Context())).Error().To(MatchError("the image " + ec2.ImageARM64 + " is not for amd64"))
}

func TestPrices(t *testing.T) {
	for name, c := range map[string]struct {
		faults ec2.Faults
		want   []quote
	}{
		"known":          {ec2.Faults{PageSize: 3}, priced},
		"missing":        {ec2.Faults{Unpriced: []string{"m6i.large"}}, estimated},
		"denied":         {ec2.Faults{Denied: []string{getProducts, spotHistory}}, estimated},
		"no spot price":  {ec2.Faults{Denied: []string{spotHistory}}, []quote{priced[0], {"0.096", true}}},
		"no Pricing API": {ec2.Faults{Actions: []string{getProducts}, LostReplies: 1}, []quote{estimated[0], priced[1]}},
	} {
		t.Run(name, func(t *testing.T) {
			a, _ := onFake(t, ec2.Options{Faults: c.faults})
			a.Expect(a.quotes("m6i.large")).To(Equal(c.want))
		})
	}
}

func TestEstimatesDoNotUndercutPrices(t *testing.T) {
	a, _ := onFake(t, ec2.Options{Faults: ec2.Faults{Unpriced: []string{"*"}}})
	for _, known := range ec2.DefaultTypes() {
		if known.Spot > 0 {
			a.Expect(a.offering(known.Name, a.subnet.Zone, infrav1.OnDemand)).To(
				HaveField("Price", BeNumerically(">=", known.OnDemand*float64(cellcost.Dollar))), known.Name)
		}
	}
}

func TestOfferingsAreRefreshedRarelyAndInTheBackground(t *testing.T) {
	a, fake := onFake(t, ec2.Options{Faults: ec2.Faults{Denied: []string{spotHistory}}})
	old, err := a.quotes("m6i.large")
	a.Expect(old, err).NotTo(Equal(priced))
	calls := fake.Calls()
	a.clock.Step(59 * time.Minute)
	a.Expect(a.quotes("m6i.large")).To(Equal(old))
	a.Consistently(fake.Calls).Should(Equal(calls))

	fake.SetFaults(ec2.Faults{Actions: []string{spotHistory}, SlowCalls: 1, Delay: duration(time.Minute)})
	a.clock.Step(time.Minute)
	a.Expect(a.quotes("m6i.large")).To(Equal(old))
	a.Eventually(a.clock.HasWaiters).Should(BeTrue())
	a.Expect(a.quotes("m6i.large")).To(Equal(old))
	a.clock.Step(time.Minute)
	a.Eventually(a.quotes).WithArguments("m6i.large").Should(Equal(priced))
	a.Expect(fake.Calls()).To(And(HaveKeyWithValue(spotHistory, 2), HaveKeyWithValue(getProducts, 1)))
}

func TestAFailedRefreshKeepsWhatIsKnown(t *testing.T) {
	a, fake := onFake(t, ec2.Options{})
	a.Expect(a.quotes("m6i.large")).To(Equal(priced))
	for _, denied := range [][]string{{"DescribeInstanceTypes"}, {getProducts, spotHistory}} {
		fake.SetFaults(ec2.Faults{Denied: denied})
		before := fake.Calls()[denied[0]]
		// A second refresh starts only after the result of the first is in place.
		a.Eventually(func() int {
			a.clock.Step(24 * time.Hour)
			a.Expect(a.quotes("m6i.large")).To(Equal(priced))
			return fake.Calls()[denied[0]]
		}).Should(BeNumerically(">=", before+2))
	}
}

func TestAPassingPriceFailureIsRetriedSoon(t *testing.T) {
	a, fake := onFake(t, ec2.Options{Faults: ec2.Faults{Actions: []string{getProducts, spotHistory}, Throttle: 1}})
	a.Expect(a.quotes("m6i.large")).To(Equal(estimated))
	fake.SetFaults(ec2.Faults{})
	a.clock.Step(5 * time.Minute)
	a.Eventually(a.quotes).WithArguments("m6i.large").Should(Equal(priced))
}

func TestCallersShareTheFirstSurvey(t *testing.T) {
	const types = "DescribeInstanceTypes"
	a, fake := onFake(t, ec2.Options{Faults: ec2.Faults{Actions: []string{types}, SlowCalls: 1, Delay: duration(time.Minute)}})
	ctx, cancel := context.WithCancel(t.Context())
	left := make(chan error)
	go func() {
		_, err := a.Offerings(ctx)
		left <- err
	}()
	a.Eventually(a.clock.HasWaiters).Should(BeTrue())
	cancel()
	a.Expect(<-left).To(MatchError(context.Canceled))
	fake.SetFaults(ec2.Faults{})
	a.clock.Step(time.Minute)
	a.Expect(a.Offerings(t.Context())).NotTo(BeEmpty())
	a.Expect(fake.Calls()).To(HaveKeyWithValue(types, 1))
}
