package ec2

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"
	"time"
)

type reservationXML struct {
	Instance instanceXML `xml:"instancesSet>item"`
}

type instanceXML struct {
	ID         string             `xml:"instanceId"`
	State      *stateXML          `xml:"instanceState"`
	Current    *stateXML          `xml:"currentState"`
	Reason     *reasonXML         `xml:"stateReason"`
	Token      string             `xml:"clientToken,omitempty"`
	Type       string             `xml:"instanceType,omitempty"`
	Zone       string             `xml:"placement>availabilityZone,omitempty"`
	PrivateIP  string             `xml:"privateIpAddress,omitempty"`
	PublicIP   string             `xml:"ipAddress,omitempty"`
	Interfaces *set[interfaceXML] `xml:"networkInterfaceSet"`
	Tags       *set[tagXML]       `xml:"tagSet"`
}

type stateXML struct {
	Name State `xml:"name"`
}

type reasonXML struct {
	Code    string `xml:"code"`
	Message string `xml:"message"`
}

type interfaceXML struct {
	Index     int          `xml:"attachment>deviceIndex"`
	Addresses []addressXML `xml:"privateIpAddressesSet>item"`
}

type addressXML struct {
	Address netip.Addr `xml:"privateIpAddress"`
	Primary bool       `xml:"primary"`
}

var reasons = map[string]string{
	"Client.UserInitiatedShutdown":     "User initiated shutdown",
	"Client.InstanceInitiatedShutdown": "Instance initiated shutdown",
	"Server.SpotInstanceTermination":   "Spot instance termination",
}

func (i *instance) xml() instanceXML {
	x := instanceXML{ID: i.ID, State: &stateXML{i.State}, Token: i.Token, Type: i.Type, Zone: i.Zone, Tags: tagSet(i.Tags)}
	if i.Reason != "" {
		x.Reason = &reasonXML{i.Reason, i.Reason + ": " + reasons[i.Reason]}
	}
	if i.State == Terminated {
		return x
	}
	x.PrivateIP = i.HostIP.String()
	if i.PublicIP.IsValid() && i.State == Running {
		x.PublicIP = i.PublicIP.String()
	}
	addresses := []addressXML{{i.HostIP, true}}
	if i.PodIP.IsValid() {
		addresses = append(addresses, addressXML{i.PodIP, false})
	}
	x.Interfaces = &set[interfaceXML]{[]interfaceXML{{Addresses: addresses}}}
	return x
}

func (c *Cloud) visible(i *instance, now time.Time) bool {
	if i.State == Terminated && now.Sub(i.ended) >= cmp.Or(c.faults.Linger.Duration, time.Hour) {
		return false
	}
	return now.Sub(i.Launched) >= c.faults.Lag.Duration
}

// find fails if any one id is bad.
func (c *Cloud) find(ids []string) ([]*instance, *failure) {
	var found []*instance
	for _, id := range ids {
		if !strings.HasPrefix(id, "i-") {
			return nil, fail("InvalidInstanceID.Malformed", "Invalid id: %q", id)
		}
		i := c.byID[id]
		if i == nil || !c.visible(i, c.options.Clock.Now()) {
			return nil, fail("InvalidInstanceID.NotFound", "The instance ID '%s' does not exist", id)
		}
		found = append(found, i)
	}
	return found, nil
}

func (c *Cloud) describeInstances(q query) (reply, *failure) {
	filters, failed := q.filters("instance-id", "client-token", "instance-state-name", "instance.group-id")
	if failed != nil {
		return reply{}, failed
	}
	all, now := c.instances, c.options.Clock.Now()
	if ids := q.strings("InstanceId"); ids != nil {
		if all, failed = c.find(ids); failed != nil {
			return reply{}, failed
		}
	}
	found, next, failed := list(c, q, 1000, all, func(i *instance) bool {
		groups := i.Groups
		if i.State == Terminated {
			groups = nil
		}
		return c.visible(i, now) && filters.allowTags(i.Tags) && filters.allow("instance-id", i.ID) &&
			filters.allow("client-token", i.Token) && filters.allow("instance-state-name", string(i.State)) &&
			filters.allow("instance.group-id", groups...)
	})
	return reply{NextToken: next, Reservations: setOf(found, func(i *instance) reservationXML { return reservationXML{i.xml()} })}, failed
}

func (c *Cloud) terminateInstances(q query) (reply, *failure) {
	ids := q.strings("InstanceId")
	if len(ids) == 0 || len(ids) > 1000 {
		return reply{}, fail("InvalidParameterCombination", "Name from 1 to 1000 instances.")
	}
	found, failed := c.find(ids)
	if failed != nil {
		return reply{}, failed
	}
	for _, id := range ids {
		if slices.Contains(c.faults.Protected, id) {
			return reply{}, fail("OperationNotPermitted", "The instance '%s' may not be terminated.", id)
		}
	}
	if !c.faults.Chance(c.faults.IgnoredTerminates) {
		for _, i := range found {
			c.terminate(i, "Client.UserInitiatedShutdown")
		}
	}
	return reply{Instances: setOf(found, func(i *instance) instanceXML {
		if i.State == Terminated {
			return instanceXML{ID: i.ID, Current: &stateXML{Terminated}}
		}
		return instanceXML{ID: i.ID, Current: &stateXML{ShuttingDown}}
	})}, nil
}
