package aws

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

const groupNotFound = "InvalidGroup.NotFound"

var errGroupUnseen = errors.New("EC2 does not show the tenant's new security group yet")

// groupKey names a tenant's security group. The classes in a VPC share it, so that all the tenant's cells reach each other.
type groupKey struct{ vpc, tenant string }

func (p *provider) groupName(tenant string) string {
	return strings.TrimSuffix("nested-cells-"+p.owner+"-"+tenant, "-")
}

// ensureGroup returns the id of a group that admits its own members. It waits briefly for a new group to become
// visible.
func (p *provider) ensureGroup(ctx context.Context, key groupKey) (string, error) {
	for pause := 250 * time.Millisecond; ; pause *= 2 {
		id, err := p.findOrCreateGroup(ctx, key)
		if err == nil {
			err = p.admitMembers(ctx, id)
		}
		if !errors.Is(err, errGroupUnseen) || pause > 2*time.Second {
			return id, err
		}
		p.clock.Sleep(pause)
	}
}

func (p *provider) findOrCreateGroup(ctx context.Context, key groupKey) (string, error) {
	name := p.groupName(key.tenant)
	found, err := p.describeGroups(ctx, p.ownerFilter(), filter("vpc-id", key.vpc), filter("group-name", name))
	if err != nil {
		return "", err
	}
	if len(found) > 0 {
		return aws.ToString(found[0].GroupId), nil
	}
	out, err := p.ec2.CreateSecurityGroup(ctx, &ec2.CreateSecurityGroupInput{
		GroupName: &name, VpcId: &key.vpc, Description: new("Lets the cells of one tenant reach each other"),
		TagSpecifications: []types.TagSpecification{{ResourceType: types.ResourceTypeSecurityGroup, Tags: p.tags(name, key.tenant, nil)}},
	})
	if code(err) == "InvalidGroup.Duplicate" {
		return "", errGroupUnseen
	}
	if err != nil {
		return "", p.explain(ctx, err)
	}
	return aws.ToString(out.GroupId), nil
}

// admitMembers is called for existing groups too, because the process that created one may have died before this step.
func (p *provider) admitMembers(ctx context.Context, id string) error {
	_, err := p.ec2.AuthorizeSecurityGroupIngress(ctx, &ec2.AuthorizeSecurityGroupIngressInput{
		GroupId:       &id,
		IpPermissions: []types.IpPermission{{IpProtocol: new("-1"), UserIdGroupPairs: []types.UserIdGroupPair{{GroupId: &id}}}},
	})
	switch code(err) {
	case "InvalidPermission.Duplicate":
		return nil
	case groupNotFound:
		return errGroupUnseen
	}
	return p.explain(ctx, err)
}

func (p *provider) describeGroups(ctx context.Context, filters ...types.Filter) ([]types.SecurityGroup, error) {
	var found []types.SecurityGroup
	pages := ec2.NewDescribeSecurityGroupsPaginator(p.ec2, &ec2.DescribeSecurityGroupsInput{Filters: filters, MaxResults: aws.Int32(1000)})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, p.explain(ctx, err)
		}
		found = append(found, page.SecurityGroups...)
	}
	return found, nil
}

// CleanUp implements cloud.Cloud. It covers the groups that this class created, and those that it shares by being in
// their VPC. A group that only other classes still use is left for them to delete.
func (p *provider) CleanUp(ctx context.Context, tenants []string) (bool, error) {
	groups, err := p.describeGroups(ctx, p.ownerFilter())
	if err != nil {
		return false, err
	}
	clean := true
	var first error
	for _, group := range groups {
		// Someone may have copied our tags to a group of their own.
		if tenant := tag(group.Tags, keys.Tenant); slices.Contains(tenants, tenant) || aws.ToString(group.GroupName) != p.groupName(tenant) {
			continue
		}
		done, err := p.removeGroup(ctx, group)
		clean, first = clean && done, cmp.Or(first, err)
	}
	return clean, first
}

// removeGroup reports whether this class is done with the group.
func (p *provider) removeGroup(ctx context.Context, group types.SecurityGroup) (bool, error) {
	vpc := aws.ToString(group.VpcId)
	if tag(group.Tags, keys.CellClass) != p.class.Name {
		if shared, err := p.inVPC(ctx, vpc); err != nil || !shared {
			return err == nil, err
		}
	}
	_, err := p.ec2.DeleteSecurityGroup(ctx, &ec2.DeleteSecurityGroupInput{GroupId: group.GroupId})
	if err == nil || code(err) == groupNotFound {
		p.groups.Forget(groupKey{vpc, tag(group.Tags, keys.Tenant)})
		return true, nil
	}
	if code(err) != "DependencyViolation" {
		return false, p.explain(ctx, err)
	}
	members, err := p.describe(ctx, p.ownerFilter(), filter("instance.group-id", aws.ToString(group.GroupId)))
	ours := func(member types.Instance) bool { return tag(member.Tags, keys.CellClass) == p.class.Name }
	return len(members) > 0 && !slices.ContainsFunc(members, ours), err
}

// inVPC reports whether the class's subnets are in the VPC. It skips those that do not exist, so that a class with a
// wrong id can be deleted.
func (p *provider) inVPC(ctx context.Context, vpc string) (bool, error) {
	for _, id := range p.spec.Subnets {
		if subnet, err := p.subnet(ctx, id); !strings.HasPrefix(code(err), "InvalidSubnet") {
			return subnet.vpc == vpc, err
		}
	}
	return false, nil
}
