//go:build e2e

package aws_test

import (
	"bufio"
	"io"
	"net/netip"
	"os"
	"os/exec"
	"regexp"
	"testing"
	"time"

	ec2sdk "github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	. "github.com/onsi/gomega"
	clocktesting "k8s.io/utils/clock/testing"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/cellcost"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/ec2"
)

// startMoto returns the URL of a moto on loopback.
func startMoto(t *testing.T) string {
	g := NewWithT(t)
	path := os.Getenv("MOTO_SERVER")
	g.Expect(path).NotTo(BeEmpty(), "MOTO_SERVER is not set: run make test-moto")
	cmd := exec.CommandContext(t.Context(), path, "--host", "127.0.0.1", "--port", "0")
	cmd.Env = append(os.Environ(), "MOTO_EC2_ENABLE_INSTANCE_TYPE_VALIDATION=true", "MOTO_ENABLE_AMI_VALIDATION=true")
	log, err := cmd.StderrPipe()
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(cmd.Start()).To(Succeed())
	t.Cleanup(func() { _ = cmd.Wait() })
	address := regexp.MustCompile(`http://127\.0\.0\.1:\d+`)
	for lines := bufio.NewScanner(log); lines.Scan(); {
		t.Log(lines.Text())
		if url := address.FindString(lines.Text()); url != "" {
			go func() { _, _ = io.Copy(io.Discard, log) }()
			return url
		}
	}
	t.Fatal("moto ended before it listened")
	return ""
}

// onMoto returns an account in a VPC of its own.
func onMoto(t *testing.T, endpoint string) account {
	g, client := NewWithT(t), sdk(endpoint)
	vpc, err := client.CreateVpc(t.Context(), &ec2sdk.CreateVpcInput{CidrBlock: new("10.200.0.0/16")})
	g.Expect(err).NotTo(HaveOccurred())
	subnets := []ec2.Subnet{
		{Zone: "us-east-1a", Prefix: netip.MustParsePrefix("10.200.1.0/24")},
		{Zone: "us-east-1b", Prefix: netip.MustParsePrefix("10.200.2.0/24")},
	}
	for n, s := range subnets {
		out, err := client.CreateSubnet(t.Context(), &ec2sdk.CreateSubnetInput{VpcId: vpc.Vpc.VpcId, AvailabilityZone: &s.Zone, CidrBlock: new(s.Prefix.String())})
		g.Expect(err).NotTo(HaveOccurred())
		subnets[n].ID = *out.Subnet.SubnetId
	}
	images, err := client.DescribeImages(t.Context(), &ec2sdk.DescribeImagesInput{Filters: []types.Filter{
		{Name: new("name"), Values: []string{"al2023-ami-2*-x86_64"}},
	}})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(images.Images).NotTo(BeEmpty())
	return newAccount(t, clocktesting.NewFakeClock(time.Now()), endpoint, subnets, infrav1.CellImage{Architecture: "amd64", ID: *images.Images[0].ImageId})
}

func TestMoto(t *testing.T) {
	endpoint := startMoto(t)
	for name, check := range contract {
		t.Run(name, func(t *testing.T) { check(onMoto(t, endpoint)) })
	}

	t.Run("what was made is what was meant", func(t *testing.T) {
		a, client := onMoto(t, endpoint), sdk(endpoint)
		vm := a.launch(a.request("red"))
		ours := []types.Filter{{Name: new("tag:" + keys.Owner), Values: []string{a.settings.Owner}}}

		volumes, err := client.DescribeVolumes(t.Context(), &ec2sdk.DescribeVolumesInput{Filters: ours})
		a.Expect(volumes, err).To(HaveField("Volumes", ConsistOf(And(
			HaveField("Size", HaveValue(BeEquivalentTo(20))), HaveField("Encrypted", HaveValue(BeTrue()))))))

		groups, err := client.DescribeSecurityGroups(t.Context(), &ec2sdk.DescribeSecurityGroupsInput{Filters: ours})
		a.Expect(groups, err).To(HaveField("SecurityGroups", HaveLen(1)))
		group := groups.SecurityGroups[0]
		a.Expect(group.IpPermissions).To(ConsistOf(And(
			HaveField("IpProtocol", HaveValue(Equal("-1"))), HaveField("IpRanges", BeEmpty()),
			HaveField("UserIdGroupPairs", ConsistOf(HaveField("GroupId", group.GroupId))))))

		instances, err := client.DescribeInstances(t.Context(), &ec2sdk.DescribeInstancesInput{Filters: ours})
		a.Expect(instances, err).To(HaveField("Reservations", ConsistOf(HaveField("Instances", ConsistOf(And(
			HaveField("ClientToken", HaveValue(Equal(vm.Token))),
			HaveField("MetadataOptions.HttpTokens", types.HttpTokensStateRequired),
			HaveField("NetworkInterfaces", ConsistOf(HaveField("Groups", ConsistOf(HaveField("GroupId", group.GroupId))))),
		))))))

		// moto ignores a launch's request for a second address.
		_, err = client.AssignPrivateIpAddresses(t.Context(), &ec2sdk.AssignPrivateIpAddressesInput{
			NetworkInterfaceId: instances.Reservations[0].Instances[0].NetworkInterfaces[0].NetworkInterfaceId,
			PrivateIpAddresses: []string{"10.200.1.200"},
		})
		a.Expect(err).NotTo(HaveOccurred())
		a.Expect(a.List(t.Context())).To(ConsistOf(And(HaveField("HostIP", vm.HostIP), HaveField("PodIP", "10.200.1.200"))))

		a.end(vm.ID)
		a.Expect(a.CleanUp(t.Context(), nil)).To(BeTrue())
		groups, err = client.DescribeSecurityGroups(t.Context(), &ec2sdk.DescribeSecurityGroupsInput{Filters: ours})
		a.Expect(groups, err).To(HaveField("SecurityGroups", BeEmpty()))
	})

	t.Run("EC2's own list of types is sifted", func(t *testing.T) {
		a := onMoto(t, endpoint)
		offerings, err := a.Offerings(t.Context())
		a.Expect(len(offerings), err).To(BeNumerically(">", 1000))
		for _, o := range offerings {
			a.Expect(o).To(And(HaveField("Type", Not(HavePrefix("mac"))), HaveField("Architecture", infrav1.Architecture("amd64")),
				HaveField("CPUs", BeNumerically(">", 0)), HaveField("Memory", BeNumerically(">", 0)), HaveField("Price", BeNumerically(">", cellcost.Price(0)))))
		}
	})
}
