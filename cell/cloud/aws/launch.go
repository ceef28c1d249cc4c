package aws

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

const maxUserData = 16 << 10

// Launch implements cloud.Cloud. EC2 honours a token only within a zone, so a repeat must name the same subnet.
func (p *provider) Launch(ctx context.Context, launch cloud.Launch) (cloud.Instance, error) {
	if launch.Token == "" {
		// The SDK would generate a random token.
		return cloud.Instance{}, refused(errors.New("the launch has no token"))
	}
	if len(launch.UserData) > maxUserData {
		return cloud.Instance{}, refused(fmt.Errorf("the user data has %d bytes, and EC2 takes %d", len(launch.UserData), maxUserData))
	}
	image, err := p.image(ctx, launch.Image)
	if err != nil {
		return cloud.Instance{}, refused(err)
	}
	subnet, err := p.subnet(ctx, launch.Subnet)
	if err != nil {
		return cloud.Instance{}, refused(err)
	}
	key := groupKey{subnet.vpc, launch.Tenant}
	for again := false; ; again = true {
		group, err := p.groups.Get(ctx, key, p.ensureGroup)
		if err != nil {
			return cloud.Instance{}, refused(err)
		}
		instance, err := p.run(ctx, p.request(launch, image, group))
		// CleanUp, of this class or another, may delete a group whenever it has no members. An IAM policy that matches
		// tags may report that as a denial.
		if !errors.Is(err, cloud.ErrRefused) || code(err) != groupNotFound && !denied(err) {
			return instance, err
		}
		p.groups.Forget(key)
		if again || denied(err) {
			return instance, err
		}
	}
}

func refused(err error) error { return fmt.Errorf("%w: %w", cloud.ErrRefused, err) }

// run sends the request exactly once. After a retry, an error would not prove that no VM was created.
func (p *provider) run(ctx context.Context, request *ec2.RunInstancesInput) (cloud.Instance, error) {
	waited, err := p.launches.wait(ctx)
	if err != nil {
		return cloud.Instance{}, refused(err)
	}
	out, err := p.ec2.RunInstances(ctx, request, func(o *ec2.Options) { o.Retryer, o.RetryMaxAttempts = aws.NopRetryer{}, 0 })
	p.launches.adjust(waited, err)
	switch {
	case err == nil && len(out.Instances) == 0:
		return cloud.Instance{}, errors.New("EC2 accepted the launch and named no VM")
	case err == nil:
		instance := p.instance(out.Instances[0])
		// The reply may come before the tags are in place.
		tags := request.TagSpecifications[0].Tags
		instance.Cell, instance.Token = tag(tags, keys.Cell), tag(tags, keys.LaunchToken)
		return instance, nil
	case code(err) == "IdempotentParameterMismatch", code(err) == "IdempotentInstanceTerminated":
		return p.launched(ctx, *request.ClientToken)
	case slices.Contains(capacityCodes, code(err)):
		return cloud.Instance{}, fmt.Errorf("%w: %w", cloud.ErrNoCapacity, p.explain(ctx, err))
	case throttled(err), clientFault(err), unsent(err):
		return cloud.Instance{}, refused(p.explain(ctx, err))
	}
	return cloud.Instance{}, p.explain(ctx, err)
}

// launched returns the VM that an earlier call made. There may never be one: a call that found no capacity uses up
// its token too.
func (p *provider) launched(ctx context.Context, token string) (cloud.Instance, error) {
	found, err := p.describe(ctx, p.ownerFilter(), p.classFilter(), filter("tag:"+keys.LaunchToken, token))
	if err != nil {
		return cloud.Instance{}, err
	}
	if len(found) == 0 {
		return cloud.Instance{}, errors.New("EC2 has seen this launch before, and lists no VM for it yet")
	}
	return p.instance(found[0]), nil
}

func (p *provider) request(launch cloud.Launch, image image, group string) *ec2.RunInstancesInput {
	request := &ec2.RunInstancesInput{
		ClientToken:  &launch.Token,
		MinCount:     aws.Int32(1),
		MaxCount:     aws.Int32(1),
		ImageId:      &launch.Image,
		InstanceType: types.InstanceType(launch.Type),
		UserData:     new(base64.StdEncoding.EncodeToString(launch.UserData)),

		BlockDeviceMappings:               p.disks(launch, image),
		InstanceInitiatedShutdownBehavior: types.ShutdownBehaviorTerminate,
		MetadataOptions: &types.InstanceMetadataOptionsRequest{
			HttpEndpoint:            types.InstanceMetadataEndpointStateEnabled,
			HttpTokens:              types.HttpTokensStateRequired,
			HttpPutResponseHopLimit: aws.Int32(1),
		},
		NetworkInterfaces: []types.InstanceNetworkInterfaceSpecification{{
			DeviceIndex:                    aws.Int32(0),
			SubnetId:                       &launch.Subnet,
			Groups:                         append([]string{group}, p.spec.SecurityGroups...),
			SecondaryPrivateIpAddressCount: aws.Int32(1),
			AssociatePublicIpAddress:       &p.spec.PublicIP,
			DeleteOnTermination:            new(true),
		}},
	}
	if p.spec.InstanceProfile != "" {
		request.IamInstanceProfile = &types.IamInstanceProfileSpecification{Name: &p.spec.InstanceProfile}
	}
	tagged := []types.ResourceType{types.ResourceTypeInstance, types.ResourceTypeVolume, types.ResourceTypeNetworkInterface}
	if launch.Market == infrav1.Spot {
		tagged = append(tagged, types.ResourceTypeSpotInstancesRequest)
		request.InstanceMarketOptions = &types.InstanceMarketOptionsRequest{
			MarketType: types.MarketTypeSpot,
			SpotOptions: &types.SpotMarketOptions{
				SpotInstanceType:             types.SpotInstanceTypeOneTime,
				InstanceInterruptionBehavior: types.InstanceInterruptionBehaviorTerminate,
			},
		}
	}
	tags := p.tags("nested-cell-"+launch.Cell, launch.Tenant, map[string]string{keys.Cell: launch.Cell, keys.LaunchToken: launch.Token})
	for _, resource := range tagged {
		request.TagSpecifications = append(request.TagSpecifications, types.TagSpecification{ResourceType: resource, Tags: tags})
	}
	return request
}

// disks leaves out the image's other volumes, which might outlive the VM.
func (p *provider) disks(launch cloud.Launch, image image) []types.BlockDeviceMapping {
	root := &types.EbsBlockDevice{
		VolumeSize: new(max(launch.DiskGiB, image.rootGiB)), VolumeType: types.VolumeTypeGp3, DeleteOnTermination: new(true),
	}
	// An explicit false would be refused for an image that is encrypted itself.
	if encrypted := p.class.Spec.Disk.Encrypted; encrypted == nil || *encrypted {
		root.Encrypted = new(true)
		if p.spec.KMSKey != "" {
			root.KmsKeyId = &p.spec.KMSKey
		}
	}
	disks := []types.BlockDeviceMapping{{DeviceName: &image.rootDevice, Ebs: root}}
	for _, device := range image.otherDevices {
		disks = append(disks, types.BlockDeviceMapping{DeviceName: &device, NoDevice: new("")})
	}
	return disks
}
