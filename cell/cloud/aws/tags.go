package aws

import (
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

// tags returns the class's own tags and ours, sorted so that a repeated request is identical.
func (p *provider) tags(name, tenant string, more map[string]string) []types.Tag {
	all := map[string]string{"Name": name}
	maps.Copy(all, p.class.Spec.Tags)
	maps.Copy(all, more)
	all[keys.Owner], all[keys.CellClass] = p.owner, p.class.Name
	if tenant != "" {
		all[keys.Tenant] = tenant
	}
	var tags []types.Tag
	for _, key := range slices.Sorted(maps.Keys(all)) {
		tags = append(tags, types.Tag{Key: new(key), Value: new(all[key])})
	}
	return tags
}

func tag(tags []types.Tag, key string) string {
	for _, t := range tags {
		if aws.ToString(t.Key) == key {
			return aws.ToString(t.Value)
		}
	}
	return ""
}

func filter(name string, values ...string) types.Filter {
	return types.Filter{Name: &name, Values: values}
}

func (p *provider) ownerFilter() types.Filter { return filter("tag:"+keys.Owner, p.owner) }

func (p *provider) classFilter() types.Filter { return filter("tag:"+keys.CellClass, p.class.Name) }
