package ec2

import (
	"crypto/sha256"
	"encoding/base64"
	"net/netip"
	"net/url"
	"slices"
)

const maxUserData = 16 << 10

// zonalToken is the scope of a client token in a launch that names a subnet.
type zonalToken struct{ zone, token string }

func (c *Cloud) runInstances(q query) (reply, *failure) {
	interfaces, token := q.structs("NetworkInterface"), q.get("ClientToken")
	if len(interfaces) != 1 || q.number("MinCount") != 1 || q.number("MaxCount") != 1 {
		return reply{}, fail(invalidValue, "This cloud launches one instance at a time, with one network interface.")
	}
	if len(token) > 64 {
		return reply{}, fail(invalidValue, "The client token must have at most 64 characters.")
	}
	subnet, failed := c.subnet(interfaces[0].get("SubnetId"))
	if failed != nil {
		return reply{}, failed
	}
	request := sha256.Sum256([]byte(url.Values(q).Encode()))
	switch earlier := c.byToken[zonalToken{subnet.Zone, token}]; {
	case earlier == nil || token == "":
	case earlier.request != request:
		return reply{}, fail("IdempotentParameterMismatch", "Arguments on this idempotent request are inconsistent with arguments used in previous request(s).")
	case earlier.State == Terminated:
		return reply{}, fail("IdempotentInstanceTerminated", "The client token you have provided is associated with a terminated instance.")
	case earlier.State != Pending:
		return reply{Instances: &set[instanceXML]{[]instanceXML{earlier.xml()}}}, nil
	}

	i := &instance{request: request, subnet: subnet, Instance: Instance{
		ID: newID("i"), State: Pending, Token: token, Type: q.get("InstanceType"), Image: q.get("ImageId"),
		Zone: subnet.Zone, Subnet: subnet.ID, Market: onDemand, Profile: q.get("IamInstanceProfile.Name"),
		Groups: interfaces[0].strings("SecurityGroupId"), Launched: c.options.Clock.Now(),
		MetadataTokens: q.get("MetadataOptions.HttpTokens"), MetadataHops: q.number("MetadataOptions.HttpPutResponseHopLimit"),
		TerminateOnShutdown: q.get("InstanceInitiatedShutdownBehavior") == "terminate",
	}}
	tagged := []string{"instance", "volume", "network-interface"}
	if q.get("InstanceMarketOptions.MarketType") == spot {
		i.Market, tagged = spot, append(tagged, "spot-instances-request")
	}
	if i.OtherTags, failed = q.tags(tagged...); failed != nil {
		return reply{}, failed
	}
	i.Tags = i.OtherTags["instance"]
	delete(i.OtherTags, "instance")
	userData, err := base64.StdEncoding.DecodeString(q.get("UserData"))
	if err != nil || len(userData) > maxUserData {
		return reply{}, fail(invalidValue, "User data is limited to %d bytes, in base64", maxUserData)
	}
	t, failed := c.fit(i, q)
	if failed != nil {
		return reply{}, failed
	}
	if failed := c.connect(i, t, interfaces[0]); failed != nil {
		return reply{}, failed
	}

	c.instances = append(c.instances, i)
	c.byID[i.ID], c.byToken[zonalToken{subnet.Zone, token}] = i, i
	answer := reply{Instances: &set[instanceXML]{[]instanceXML{i.xml()}}}
	i.State = Running
	c.boot(i, t, userData)
	return answer, nil
}

// fit checks that the type, the image and the disks go together and can be had.
func (c *Cloud) fit(i *instance, q query) (Type, *failure) {
	image, failed := c.image(i.Image)
	if failed != nil {
		return Type{}, failed
	}
	if i.Volumes, failed = volumes(image, q.structs("BlockDeviceMapping")); failed != nil {
		return Type{}, failed
	}
	n := slices.IndexFunc(c.options.Types, func(t Type) bool { return t.Name == i.Type })
	if n < 0 {
		return Type{}, fail(invalidValue, "Invalid value '%s' for InstanceType.", i.Type)
	}
	t := c.options.Types[n]
	switch {
	case t.Architecture != image.Architecture, t.BIOSOnly && image.UEFIOnly:
		return t, fail(invalidValue, "The instance type '%s' cannot boot the image '%s'.", t.Name, image.ID)
	case !t.soldIn(i.Zone), i.Market == spot && t.Spot == 0:
		return t, fail("Unsupported", "Your requested instance type (%s) is not supported in your requested Availability Zone (%s).", t.Name, i.Zone)
	case c.ctx.Err() != nil:
		return t, fail(internalError, "The cloud is closed.")
	}
	if code := c.faults.CapacityError(Shortage{Type: i.Type, Zone: i.Zone, Market: i.Market, Code: noCapacity}); code != "" {
		// EC2 binds the token to these parameters, although the instance never comes to be.
		c.byToken[zonalToken{i.Zone, i.Token}] = i
		return t, fail(code, "We currently do not have sufficient %s capacity in %s for account %s.", t.Name, i.Zone, Account)
	}
	return t, nil
}

// connect gives an instance its groups and addresses, or nothing.
func (c *Cloud) connect(i *instance, t Type, nic query) *failure {
	if len(i.Groups) > 5 {
		return fail("SecurityGroupsPerInterfaceLimitExceeded", "An interface takes at most 5 security groups.")
	}
	for _, id := range i.Groups {
		g, failed := c.group(id)
		if failed != nil {
			return failed
		}
		if g.VPC != i.subnet.VPC {
			return fail("InvalidParameter", "Security group %s and subnet %s belong to different networks.", id, i.Subnet)
		}
		i.groups = append(i.groups, g)
	}
	secondary := nic.number("SecondaryPrivateIpAddressCount")
	if secondary < 0 || secondary > 1 || secondary == 1 && t.OneAddress {
		return fail("PrivateIpAddressLimitExceeded", "Number of private addresses will exceed limit.")
	}
	addresses := i.subnet.Take(1 + secondary)
	if addresses == nil {
		return fail("InsufficientFreeAddressesInSubnet", "There are not enough free addresses in subnet '%s'.", i.Subnet)
	}
	i.HostIP = addresses[0]
	if secondary == 1 {
		i.PodIP = addresses[1]
	}
	if nic.get("AssociatePublicIpAddress") == "true" {
		// This range is reserved for tests, and leads nowhere.
		host := i.HostIP.As4()
		i.PublicIP = netip.AddrFrom4([4]byte{198, 18, host[2], host[3]})
	}
	for _, g := range i.groups {
		g.members++
	}
	return nil
}
