package aws

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/cellcost"
)

// machineType is an offering without a zone, market or price.
type machineType struct {
	cloud.Offering
	markets  []infrav1.Market
	estimate cellcost.Price
}

type zonalType struct{ name, zone string }

func (p *provider) classSubnets(ctx context.Context) ([]subnet, error) {
	var subnets []subnet
	for _, id := range p.spec.Subnets {
		s, err := p.subnet(ctx, id)
		if err != nil {
			return nil, err
		}
		if subnets = append(subnets, s); s.vpc != subnets[0].vpc {
			return nil, errors.New("the class's subnets are in more than one VPC")
		}
	}
	return subnets, nil
}

// machineTypes returns the allowed types that can boot one of the class's images, by name.
func (p *provider) machineTypes(ctx context.Context) ([]machineType, error) {
	images := map[infrav1.Architecture]image{}
	for _, wanted := range p.class.Spec.Images {
		found, err := p.image(ctx, wanted.ID)
		if err != nil {
			return nil, err
		}
		if found.architecture != wanted.Architecture {
			return nil, fmt.Errorf("the image %s is not for %s", wanted.ID, wanted.Architecture)
		}
		images[found.architecture] = found
	}
	allowed := p.class.Spec.Types
	var machines []machineType
	pages := ec2.NewDescribeInstanceTypesPaginator(p.ec2, &ec2.DescribeInstanceTypesInput{MaxResults: aws.Int32(100)})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, p.explain(ctx, err)
		}
		for _, info := range page.InstanceTypes {
			if !canRunCell(info) || len(allowed) > 0 && !allowed.Match(string(info.InstanceType)) {
				continue
			}
			for _, name := range info.ProcessorInfo.SupportedArchitectures {
				image, ok := images[architectures[string(name)]]
				if ok && (image.bootMode == "" || slices.Contains(info.SupportedBootModes, image.bootMode)) {
					machines = append(machines, describeType(info, image.architecture))
				}
			}
		}
	}
	slices.SortFunc(machines, func(a, b machineType) int { return strings.Compare(a.Type, b.Type) })
	return machines, nil
}

// canRunCell reports whether a type has what a cell needs.
func canRunCell(info types.InstanceTypeInfo) bool {
	return info.ProcessorInfo != nil && info.VCpuInfo != nil && info.MemoryInfo != nil &&
		info.NetworkInfo != nil && aws.ToInt32(info.NetworkInfo.Ipv4AddressesPerInterface) >= 2 &&
		slices.Contains(info.SupportedRootDeviceTypes, types.RootDeviceTypeEbs) &&
		slices.Contains(info.SupportedVirtualizationTypes, types.VirtualizationTypeHvm)
}

func describeType(info types.InstanceTypeInfo, architecture infrav1.Architecture) machineType {
	machine := machineType{estimate: estimate(info), Offering: cloud.Offering{
		Type: string(info.InstanceType), Architecture: architecture,
		CPUs: int64(aws.ToInt32(info.VCpuInfo.DefaultVCpus)), Memory: aws.ToInt64(info.MemoryInfo.SizeInMiB) << 20,
	}}
	if info.GpuInfo != nil {
		for _, gpu := range info.GpuInfo.Gpus {
			if aws.ToString(gpu.Manufacturer) == "NVIDIA" {
				machine.GPUs += int64(aws.ToInt32(gpu.Count))
			}
		}
	}
	for _, market := range []infrav1.Market{infrav1.OnDemand, infrav1.Spot} {
		if slices.Contains(info.SupportedUsageClasses, types.UsageClassType(market)) {
			machine.markets = append(machine.markets, market)
		}
	}
	return machine
}

// typesByZone returns the types that each zone offers.
func (p *provider) typesByZone(ctx context.Context, zones []string) (map[zonalType]bool, error) {
	offered := map[zonalType]bool{}
	pages := ec2.NewDescribeInstanceTypeOfferingsPaginator(p.ec2, &ec2.DescribeInstanceTypeOfferingsInput{
		LocationType: types.LocationTypeAvailabilityZone, Filters: []types.Filter{filter("location", zones...)}, MaxResults: aws.Int32(1000),
	})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, p.explain(ctx, err)
		}
		for _, offering := range page.InstanceTypeOfferings {
			offered[zonalType{string(offering.InstanceType), aws.ToString(offering.Location)}] = true
		}
	}
	return offered, nil
}
