package ec2

import (
	"net/netip"
	"slices"

	"k8s.io/utils/clock"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/iaas"
)

// What a cloud has unless its Options say otherwise.
const (
	Region    = "us-east-1"
	AccessKey = "AKIALOCALCLOUD000000"
	// SecretKey is one to go with AccessKey. Signatures are not checked, so any other does as well.
	SecretKey  = "local-cloud"
	VPC        = "vpc-00000000000000001"
	ImageAMD64 = "ami-00000000000000001"
	ImageARM64 = "ami-00000000000000002"
	// Account owns all that is in the cloud.
	Account = "123456789012"
)

// Options describe a cloud. Each has a default.
type Options struct {
	// Boot runs the machines. Without it they only wait for their end.
	Boot Boot
	// Move, if set, is told when a machine's groups change.
	Move    iaas.Move
	Region  string
	Subnets []Subnet
	Images  []Image
	Types   []Type
	// SecurityGroups are the ids of groups that exist from the start, in the first subnet's VPC.
	SecurityGroups []string
	AccessKey      string
	// Identity signs the instance identity documents. Without it none is served.
	Identity Identity
	Faults   Faults
	Clock    clock.Clock
}

// Subnet is a range of addresses. As in EC2, no instance gets the first four or the last.
type Subnet struct {
	ID, Zone string
	Prefix   netip.Prefix
	// VPC defaults to the constant of that name.
	VPC string
}

// Image is a machine image.
type Image struct {
	ID string
	// Architecture is x86_64 or arm64.
	Architecture string
	RootDevice   string
	SizeGiB      int
	// DataDevice, if set, is a second volume that outlives its instance.
	DataDevice string
	// UEFIOnly keeps the image off types that have only a BIOS.
	UEFIOnly bool
}

// Type is an instance type.
type Type struct {
	Name string
	// Architecture is x86_64, arm64, x86_64_mac or arm64_mac.
	Architecture    string
	CPUs, MemoryMiB int
	GPUs            int
	GPUMaker        string
	// OnDemand and Spot are dollars an hour. A type with no Spot is not sold that way.
	OnDemand, Spot float64
	// Zones are those that have the type. Absent, all do.
	Zones []string
	// OneAddress says that an interface takes no secondary address.
	OneAddress bool
	BIOSOnly   bool
}

func (t Type) soldIn(zone string) bool { return t.Zones == nil || slices.Contains(t.Zones, zone) }

// DefaultSubnets returns one subnet in each of two zones.
func DefaultSubnets() []Subnet {
	return []Subnet{
		{ID: "subnet-0000000000000000a", Zone: Region + "a", Prefix: netip.MustParsePrefix("10.200.0.0/18")},
		{ID: "subnet-0000000000000000b", Zone: Region + "b", Prefix: netip.MustParsePrefix("10.200.64.0/18")},
	}
}

// DefaultImages returns one image for each architecture.
func DefaultImages() []Image {
	return []Image{
		{ID: ImageAMD64, Architecture: "x86_64", RootDevice: "/dev/sda1", SizeGiB: 8},
		{ID: ImageARM64, Architecture: "arm64", RootDevice: "/dev/xvda", SizeGiB: 8},
	}
}

// DefaultTypes returns some of EC2's types, at about their prices.
func DefaultTypes() []Type {
	return []Type{
		{Name: "t3.nano", Architecture: "x86_64", CPUs: 2, MemoryMiB: 512, OnDemand: 0.0052, Spot: 0.0018},
		{Name: "t3.micro", Architecture: "x86_64", CPUs: 2, MemoryMiB: 1024, OnDemand: 0.0104, Spot: 0.0036},
		{Name: "t3.small", Architecture: "x86_64", CPUs: 2, MemoryMiB: 2048, OnDemand: 0.0208, Spot: 0.0072},
		{Name: "t3.medium", Architecture: "x86_64", CPUs: 2, MemoryMiB: 4096, OnDemand: 0.0416, Spot: 0.0157},
		{Name: "m6i.large", Architecture: "x86_64", CPUs: 2, MemoryMiB: 8192, OnDemand: 0.096, Spot: 0.0352},
		{Name: "r6i.large", Architecture: "x86_64", CPUs: 2, MemoryMiB: 16384, OnDemand: 0.126, Spot: 0.0431},
		{Name: "c6i.xlarge", Architecture: "x86_64", CPUs: 4, MemoryMiB: 8192, OnDemand: 0.17, Spot: 0.0663},
		{Name: "m6i.4xlarge", Architecture: "x86_64", CPUs: 16, MemoryMiB: 65536, OnDemand: 0.768, Spot: 0.2918},
		{Name: "t4g.micro", Architecture: "arm64", CPUs: 2, MemoryMiB: 1024, OnDemand: 0.0084, Spot: 0.0029},
		{Name: "t4g.medium", Architecture: "arm64", CPUs: 2, MemoryMiB: 4096, OnDemand: 0.0336, Spot: 0.0128},
		{Name: "m7g.xlarge", Architecture: "arm64", CPUs: 4, MemoryMiB: 16384, OnDemand: 0.1632, Spot: 0.0604},
		{Name: "g4dn.xlarge", Architecture: "x86_64", CPUs: 4, MemoryMiB: 16384, GPUs: 1, GPUMaker: "NVIDIA", OnDemand: 0.526, Spot: 0.2104},
		{Name: "g5.12xlarge", Architecture: "x86_64", CPUs: 48, MemoryMiB: 196608, GPUs: 4, GPUMaker: "NVIDIA", OnDemand: 5.672, Spot: 2.2688},
		{Name: "mac1.metal", Architecture: "x86_64_mac", CPUs: 12, MemoryMiB: 32768, OnDemand: 1.083},
	}
}

func (o Options) withDefaults() Options {
	if o.Boot == nil {
		o.Boot = iaas.Idle
	}
	if o.Region == "" {
		o.Region = Region
	}
	if o.Subnets == nil {
		o.Subnets = DefaultSubnets()
	}
	if o.Images == nil {
		o.Images = DefaultImages()
	}
	if o.Types == nil {
		o.Types = DefaultTypes()
	}
	if o.AccessKey == "" {
		o.AccessKey = AccessKey
	}
	if o.Clock == nil {
		o.Clock = clock.RealClock{}
	}
	return o
}
