package ec2_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"encoding/xml"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/ec2"
)

// The tests of cell/cloud/aws drive the cloud through the SDK. These cover the mistakes that that code never makes.

type fixture struct {
	*WithT
	*ec2.Cloud
	clock *clocktesting.FakeClock
}

func start(t *testing.T, options ec2.Options) fixture {
	f := fixture{WithT: NewWithT(t), clock: clocktesting.NewFakeClock(time.Now())}
	f.SetDefaultEventuallyTimeout(time.Minute)
	options.Clock = f.clock
	f.Cloud = ec2.New(options)
	t.Cleanup(f.Close)
	return f
}

func serve(handler http.Handler, method, path, body string, header ...string) *httptest.ResponseRecorder {
	request, response := httptest.NewRequest(method, path, strings.NewReader(body)), httptest.NewRecorder()
	for n := 0; n < len(header); n += 2 {
		request.Header.Set(header[n], header[n+1])
	}
	handler.ServeHTTP(response, request)
	return response
}

// call returns the error's code, if there is one.
func (f fixture) call(action string, pairs ...string) string {
	form := url.Values{"Action": {action}}
	for n := 0; n < len(pairs); n += 2 {
		form.Set(pairs[n], pairs[n+1])
	}
	response := serve(f.Cloud, http.MethodPost, "/", form.Encode(), "Authorization", "AWS4-HMAC-SHA256 Credential="+ec2.AccessKey+"/")
	var reply struct {
		Code string `xml:"Errors>Error>Code"`
	}
	f.Expect(xml.Unmarshal(response.Body.Bytes(), &reply)).To(Succeed())
	return reply.Code
}

func (f fixture) run(pairs ...string) string {
	return f.call("RunInstances", append([]string{
		"MinCount", "1", "MaxCount", "1", "ImageId", ec2.ImageAMD64, "InstanceType", "t3.micro",
		"NetworkInterface.1.SubnetId", ec2.DefaultSubnets()[0].ID, "NetworkInterface.1.SecondaryPrivateIpAddressCount", "1",
	}, pairs...)...)
}

func (f fixture) state(n int) func() ec2.State {
	return func() ec2.State { return f.Instances()[n].State }
}

func TestATokenHoldsInOneZone(t *testing.T) {
	f := start(t, ec2.Options{})
	f.Expect(f.run("ClientToken", "a")).To(BeEmpty())
	f.Expect(f.run("ClientToken", "a")).To(BeEmpty())
	f.Expect(f.run("ClientToken", "a", "InstanceType", "t3.small")).To(Equal("IdempotentParameterMismatch"))
	f.Expect(f.Instances()).To(HaveLen(1))
	f.Expect(f.run("ClientToken", "a", "NetworkInterface.1.SubnetId", ec2.DefaultSubnets()[1].ID)).To(BeEmpty())
	f.Expect(f.Instances()).To(HaveLen(2))
}

func TestALaunchWithNoCapacityBindsItsToken(t *testing.T) {
	f := start(t, ec2.Options{Faults: ec2.Faults{CapacityErrors: 1}})
	f.Expect(f.run("ClientToken", "a")).To(Equal("InsufficientInstanceCapacity"))
	f.SetFaults(ec2.Faults{})
	f.Expect(f.run("ClientToken", "a", "InstanceType", "t3.small")).To(Equal("IdempotentParameterMismatch"))
	f.Expect(f.run("ClientToken", "a")).To(BeEmpty())
	f.Expect(f.Instances()).To(HaveLen(1))
}

func TestBadLaunches(t *testing.T) {
	f := start(t, ec2.Options{})
	const disk = "BlockDeviceMapping.1."
	f.Expect(f.run("UserData", base64.StdEncoding.EncodeToString(make([]byte, 16<<10+1)))).To(Equal("InvalidParameterValue"))
	f.Expect(f.run("ImageId", ec2.ImageARM64)).To(Equal("InvalidParameterValue"))
	f.Expect(f.run("TagSpecification.1.ResourceType", "spot-instances-request")).To(Equal("InvalidParameterValue"))
	f.Expect(f.run(disk+"DeviceName", "/dev/sda1", disk+"Ebs.VolumeSize", "7")).To(Equal("InvalidBlockDeviceMapping"))
	f.Expect(f.Instances()).To(BeEmpty())

	f.Expect(f.run(disk+"DeviceName", "/dev/xvda", disk+"Ebs.VolumeSize", "20")).To(BeEmpty())
	f.Expect(f.Instances()[0].Volumes).To(HaveExactElements(HaveField("SizeGiB", 8), HaveField("SizeGiB", 20)))
}

func TestANewIDIsNotFoundAndFailsItsBatch(t *testing.T) {
	f := start(t, ec2.Options{})
	f.Expect(f.run()).To(BeEmpty())
	f.clock.Step(time.Minute)
	f.Expect(f.run()).To(BeEmpty())
	f.Expect(serve(f.Cloud, http.MethodPut, "/control/faults", `{"lag": "1m"}`)).To(HaveHTTPStatus(http.StatusNoContent))
	both := []string{"InstanceId.1", f.Instances()[0].ID, "InstanceId.2", f.Instances()[1].ID}
	f.Expect(f.call("DescribeInstances", both...)).To(Equal("InvalidInstanceID.NotFound"))
	f.Expect(f.call("TerminateInstances", both...)).To(Equal("InvalidInstanceID.NotFound"))
	f.Expect(f.Instances()).To(HaveEach(HaveField("State", ec2.Running)))
	f.clock.Step(time.Minute)
	f.Expect(f.call("TerminateInstances", both...)).To(BeEmpty())
}

func TestAnAddressIsFreeOnlyOnceBootHasReturned(t *testing.T) {
	finish := make(chan struct{})
	var running atomic.Int32
	f := start(t, ec2.Options{
		Subnets: []ec2.Subnet{{ID: ec2.DefaultSubnets()[0].ID, Zone: "a", Prefix: netip.MustParsePrefix("10.0.0.0/29")}},
		Boot: func(ctx context.Context, _ ec2.Machine) error {
			running.Add(1)
			defer running.Add(-1)
			<-ctx.Done()
			<-finish
			return nil
		},
	})
	f.Expect(f.run()).To(BeEmpty())
	f.Expect(f.Terminate(f.Instances()[0].ID)).To(Succeed())
	f.Expect(f.run()).To(Equal("InsufficientFreeAddressesInSubnet"))
	close(finish)
	f.Eventually(f.state(0)).Should(Equal(ec2.Terminated))
	f.Expect(f.run()).To(BeEmpty())
	f.Expect(f.Instances()[1]).To(And(HaveField("HostIP.String()", "10.0.0.6"), HaveField("PodIP.String()", "10.0.0.4")))

	f.Eventually(running.Load).Should(BeEquivalentTo(1))
	f.Close()
	f.Expect(running.Load()).To(BeZero())
	f.Expect(f.run()).To(Equal("InternalError"))
}

func TestAMachineThatShutsDownOnlyStopsByDefault(t *testing.T) {
	f := start(t, ec2.Options{Boot: func(context.Context, ec2.Machine) error { return errors.New("no disk") }})
	f.Expect(f.run()).To(BeEmpty())
	f.Eventually(f.state(0)).Should(Equal(ec2.Stopped))
	f.Expect(f.Instances()[0].BootError).To(Equal("no disk"))
	f.Expect(f.call("TerminateInstances", "InstanceId.1", f.Instances()[0].ID)).To(BeEmpty())
	f.Expect(f.state(0)()).To(Equal(ec2.Terminated))
}

func TestTheSeedFixesTheFaults(t *testing.T) {
	f := start(t, ec2.Options{})
	outcomes := func(seed uint64) []string {
		f.SetFaults(ec2.Faults{Seed: seed, Throttle: 0.3, CapacityErrors: 0.3})
		var codes []string
		for range 50 {
			codes = append(codes, f.run())
		}
		return codes
	}
	f.Expect(outcomes(1)).To(And(Equal(outcomes(1)), Not(Equal(outcomes(2))), ContainElements("", "RequestLimitExceeded", "InsufficientInstanceCapacity")))
}

func TestControls(t *testing.T) {
	f := start(t, ec2.Options{})
	f.Expect(serve(f.Cloud, http.MethodPut, "/control/faults", `{"typo": 1}`)).To(HaveHTTPStatus(http.StatusBadRequest))
	f.Expect(f.run("InstanceMarketOptions.MarketType", "spot")).To(BeEmpty())
	f.Expect(f.run()).To(BeEmpty())
	f.Expect(serve(f.Cloud, http.MethodGet, "/control/calls", "")).To(HaveHTTPBody(MatchJSON(`{"RunInstances": 2}`)))
	var instances []ec2.Instance
	f.Expect(json.Unmarshal(serve(f.Cloud, http.MethodGet, "/control/instances", "").Body.Bytes(), &instances)).To(Succeed())

	post := func(n int, verb string) int {
		return serve(f.Cloud, http.MethodPost, "/control/instances/"+instances[n].ID+"/"+verb, "").Code
	}
	f.Expect(post(1, "reclaim?notice=2m")).To(Equal(http.StatusBadRequest))
	f.Expect(post(1, "stop")).To(Equal(http.StatusNoContent))
	f.Expect(f.state(1)()).To(Equal(ec2.Stopped))
	f.Expect(post(0, "reclaim?notice=2m")).To(Equal(http.StatusNoContent))
	f.clock.Step(2 * time.Minute)
	f.Eventually(f.state(0)).Should(Equal(ec2.Terminated))
}

func TestMetadataNeedsItsOwnToken(t *testing.T) {
	machines := make(chan ec2.Machine, 2)
	f := start(t, ec2.Options{Boot: func(_ context.Context, m ec2.Machine) error {
		machines <- m
		return nil
	}})
	f.Expect([]string{f.run(), f.run()}).To(HaveEach(""))
	one, other := <-machines, <-machines
	const id, ttl, header = "/latest/meta-data/instance-id", "X-aws-ec2-metadata-token-ttl-seconds", "X-aws-ec2-metadata-token"
	f.Expect(serve(one.Metadata, http.MethodGet, id, "")).To(HaveHTTPStatus(http.StatusUnauthorized))
	f.Expect(serve(one.Metadata, http.MethodPut, "/latest/api/token", "")).To(HaveHTTPStatus(http.StatusBadRequest))
	token := serve(one.Metadata, http.MethodPut, "/latest/api/token", "", ttl, "60").Body.String()
	f.Expect(serve(one.Metadata, http.MethodGet, id, "", header, token)).To(HaveHTTPBody(one.ID))
	f.Expect(serve(other.Metadata, http.MethodGet, id, "", header, token)).To(HaveHTTPStatus(http.StatusUnauthorized))
}
