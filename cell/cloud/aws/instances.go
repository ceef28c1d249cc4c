package aws

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

// terminateBatch is well below EC2's limit of 1000, as its documentation advises.
const terminateBatch = 200

var states = map[types.InstanceStateName]cloud.State{
	types.InstanceStateNamePending:      cloud.Alive,
	types.InstanceStateNameRunning:      cloud.Alive,
	types.InstanceStateNameStopping:     cloud.Stopped,
	types.InstanceStateNameStopped:      cloud.Stopped,
	types.InstanceStateNameShuttingDown: cloud.Terminating,
	types.InstanceStateNameTerminated:   cloud.Terminated,
}

// List implements cloud.Cloud.
func (p *provider) List(ctx context.Context) ([]cloud.Instance, error) {
	found, err := p.describe(ctx, p.ownerFilter(), p.classFilter())
	if err != nil {
		return nil, err
	}
	instances := make([]cloud.Instance, len(found))
	for n := range found {
		instances[n] = p.instance(found[n])
	}
	return instances, nil
}

func (p *provider) describe(ctx context.Context, filters ...types.Filter) ([]types.Instance, error) {
	var found []types.Instance
	pages := ec2.NewDescribeInstancesPaginator(p.ec2, &ec2.DescribeInstancesInput{Filters: filters, MaxResults: aws.Int32(1000)})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, p.explain(ctx, err)
		}
		for _, reservation := range page.Reservations {
			found = append(found, reservation.Instances...)
		}
	}
	return found, nil
}

func (p *provider) instance(in types.Instance) cloud.Instance {
	out := cloud.Instance{
		CellInstance: infrav1.CellInstance{
			ID: aws.ToString(in.InstanceId), Region: p.spec.Region,
			HostIP: aws.ToString(in.PrivateIpAddress), PodIP: podIP(in), PublicIP: aws.ToString(in.PublicIpAddress),
		},
		Cell: tag(in.Tags, keys.Cell), Token: tag(in.Tags, keys.LaunchToken),
	}
	if in.Placement != nil {
		out.ProviderID = fmt.Sprintf("aws:///%s/%s", aws.ToString(in.Placement.AvailabilityZone), out.ID)
	}
	if in.State != nil {
		out.State = states[in.State.Name]
	}
	if out.State != cloud.Alive && in.StateReason != nil {
		out.Reason = scrub(aws.ToString(in.StateReason.Message))
	}
	return out
}

func podIP(in types.Instance) string {
	for _, nic := range in.NetworkInterfaces {
		if nic.Attachment != nil && aws.ToInt32(nic.Attachment.DeviceIndex) != 0 {
			continue
		}
		for _, address := range nic.PrivateIpAddresses {
			if !aws.ToBool(address.Primary) {
				return aws.ToString(address.PrivateIpAddress)
			}
		}
	}
	return ""
}

// Terminate implements cloud.Cloud. It returns the first error.
func (p *provider) Terminate(ctx context.Context, ids []string) error {
	var first error
	for batch := range slices.Chunk(ids, terminateBatch) {
		first = cmp.Or(first, p.terminate(ctx, batch))
	}
	return first
}

// terminate splits a rejected batch in two, because one bad id fails the whole batch and the error may not name it.
func (p *provider) terminate(ctx context.Context, ids []string) error {
	_, err := p.ec2.TerminateInstances(ctx, &ec2.TerminateInstancesInput{InstanceIds: ids})
	switch {
	case len(ids) == 1 && strings.HasPrefix(code(err), "InvalidInstanceID."):
		return nil
	case len(ids) == 1 && denied(err):
		// EC2 denies an unknown id, because that has no tags for the IAM policy to match.
		if found, err := p.describe(ctx, filter("instance-id", ids...)); err == nil && len(found) == 0 {
			return nil
		}
	case len(ids) > 1 && clientFault(err) && !throttled(err) && !rejected(err):
		return cmp.Or(p.terminate(ctx, ids[:len(ids)/2]), p.terminate(ctx, ids[len(ids)/2:]))
	}
	return p.explain(ctx, err)
}
