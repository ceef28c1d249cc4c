package aws

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

// Assign implements cloud.Assigner. It tags only the instance, because the volume and the interface are deleted with
// it.
func (p *provider) Assign(ctx context.Context, to cloud.Assignment) error {
	subnet, err := p.subnet(ctx, to.Subnet)
	if err != nil {
		return err
	}
	key := groupKey{subnet.vpc, to.Tenant}
	// As in Launch, CleanUp may have deleted the cached group.
	if err = p.setGroup(ctx, to.ID, key); code(err) == groupNotFound || denied(err) {
		p.groups.Forget(key)
		err = p.setGroup(ctx, to.ID, key)
	}
	if err != nil {
		return err
	}
	tags := []types.Tag{{Key: new(keys.Cell), Value: &to.Cell}}
	if to.Tenant != "" {
		tags = append(tags, types.Tag{Key: new(keys.Tenant), Value: &to.Tenant})
	}
	_, err = p.ec2.CreateTags(ctx, &ec2.CreateTagsInput{Resources: []string{to.ID}, Tags: tags})
	return p.explain(ctx, err)
}

func (p *provider) setGroup(ctx context.Context, id string, key groupKey) error {
	group, err := p.groups.Get(ctx, key, p.ensureGroup)
	if err != nil {
		return err
	}
	_, err = p.ec2.ModifyInstanceAttribute(ctx, &ec2.ModifyInstanceAttributeInput{InstanceId: &id, Groups: append([]string{group}, p.spec.SecurityGroups...)})
	return p.explain(ctx, err)
}
