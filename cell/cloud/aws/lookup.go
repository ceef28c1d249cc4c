package aws

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
)

// architectures leaves out Macs, which EC2 gives names of their own.
var architectures = map[string]infrav1.Architecture{"x86_64": "amd64", "arm64": "arm64"}

type subnet struct{ id, zone, vpc string }

func (p *provider) subnet(ctx context.Context, id string) (subnet, error) {
	return p.subnets.Get(ctx, id, func(ctx context.Context, id string) (subnet, error) {
		out, err := p.ec2.DescribeSubnets(ctx, &ec2.DescribeSubnetsInput{SubnetIds: []string{id}})
		if err != nil {
			return subnet{}, p.explain(ctx, err)
		}
		if len(out.Subnets) == 0 {
			return subnet{}, fmt.Errorf("the subnet %s does not exist", id)
		}
		return subnet{id, aws.ToString(out.Subnets[0].AvailabilityZone), aws.ToString(out.Subnets[0].VpcId)}, nil
	})
}

type image struct {
	architecture infrav1.Architecture
	// bootMode is what a type must support. It is empty if any will do.
	bootMode   types.BootModeType
	rootDevice string
	rootGiB    int32
	// otherDevices are the image's other volumes.
	otherDevices []string
}

func (p *provider) image(ctx context.Context, id string) (image, error) {
	return p.images.Get(ctx, id, p.describeImage)
}

func (p *provider) describeImage(ctx context.Context, id string) (image, error) {
	out, err := p.ec2.DescribeImages(ctx, &ec2.DescribeImagesInput{ImageIds: []string{id}})
	if err != nil {
		return image{}, p.explain(ctx, err)
	}
	if len(out.Images) == 0 || out.Images[0].State != types.ImageStateAvailable {
		return image{}, fmt.Errorf("the image %s is not available", id)
	}
	ami := out.Images[0]
	if ami.RootDeviceType != types.DeviceTypeEbs {
		return image{}, fmt.Errorf("the image %s does not boot from EBS", id)
	}
	found := image{architecture: architectures[string(ami.Architecture)], rootDevice: aws.ToString(ami.RootDeviceName)}
	if ami.BootMode != types.BootModeValuesUefiPreferred {
		found.bootMode = types.BootModeType(ami.BootMode)
	}
	for _, mapping := range ami.BlockDeviceMappings {
		switch device := aws.ToString(mapping.DeviceName); {
		case mapping.Ebs == nil:
		case device == found.rootDevice:
			found.rootGiB = aws.ToInt32(mapping.Ebs.VolumeSize)
		default:
			found.otherDevices = append(found.otherDevices, device)
		}
	}
	return found, nil
}
