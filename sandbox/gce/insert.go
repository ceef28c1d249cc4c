package gce

import (
	"encoding/base64"
	"net/http"
	"net/netip"
	"path"
	"regexp"
	"time"

	"github.com/google/uuid"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/iaas"
)

var (
	nameForm  = regexp.MustCompile(`^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$`)
	labelForm = regexp.MustCompile(`^[a-z][-a-z0-9_]{0,62}=[-a-z0-9_]{0,63}$`)
)

func (c *Cloud) insert(r call) (operation, *failure) {
	if text := r.FormValue("requestId"); text != "" {
		if id, err := uuid.Parse(text); err != nil || id == uuid.Nil {
			return operation{}, invalid("Invalid value for field 'requestId': '%s'.", text)
		} else if earlier := c.byRequest[text]; earlier != nil {
			return earlier.running(), nil
		}
	}
	asked, failed := decode[Instance](r)
	if failed != nil {
		return operation{}, failed
	}
	zone := r.PathValue("zone")
	gpus, failed := check(asked, zone)
	if failed != nil {
		return operation{}, failed
	}
	i := &instance{Instance: asked, id: zone + "/" + asked.Name, gpus: gpus, made: time.Now()}
	if c.byID[i.id] != nil {
		return operation{}, duplicate(i.id)
	}
	return c.begin(r, c.place(i, zone)), nil
}

// place fails as the operation would.
func (c *Cloud) place(i *instance, zone string) *failure {
	wanted := iaas.Shortage{Type: path.Base(i.MachineType), Zone: zone, Market: "on-demand", Code: "ZONE_RESOURCE_POOL_EXHAUSTED"}
	if i.Scheduling.Model == spot {
		wanted.Market = "spot"
	}
	if code := c.faults.CapacityError(wanted); code != "" {
		return &failure{http.StatusServiceUnavailable, code, "The zone does not have enough resources."}
	}
	if c.ctx.Err() != nil {
		return &failure{http.StatusServiceUnavailable, "INTERNAL_ERROR", "The cloud is closing."}
	}
	nic := &i.NetworkInterfaces[0]
	if i.addresses = c.addresses.Take(1 + len(nic.Aliases)); i.addresses == nil {
		return &failure{http.StatusBadRequest, "IP_SPACE_EXHAUSTED", "The subnetwork has no address left."}
	}
	nic.IP = i.addresses[0].String()
	for n := range nic.Aliases {
		nic.Aliases[n].Range = netip.PrefixFrom(i.addresses[1+n], 32).String()
	}
	for n := range nic.Access {
		nic.Access[n].IP = netip.AddrFrom4([4]byte{198, 51, 100, byte(len(c.instances))}).String()
	}
	i.Zone, i.Status = root+"/zones/"+zone, running
	i.LabelFingerprint, i.Tags.Fingerprint = fingerprint(), fingerprint()
	c.instances, c.byID[i.id] = append(c.instances, i), i
	c.boot(i)
	return nil
}

// check returns the number of GPUs of an instance that GCE would accept.
func check(i Instance, zone string) (gpus int, _ *failure) {
	machine, sold := machineNamed(path.Base(i.MachineType))
	gpus = machine.gpus()
	if len(i.GuestAccelerators) == 1 {
		gpus = i.GuestAccelerators[0].Count
	}
	switch s := i.Scheduling; {
	case !nameForm.MatchString(i.Name):
		return 0, invalid("Invalid value for field 'resource.name': '%s'.", i.Name)
	case !sold || path.Dir(i.MachineType) != "zones/"+zone+"/machineTypes":
		return 0, invalid("Invalid value for field 'resource.machineType': '%s'.", i.MachineType)
	case len(i.GuestAccelerators) > 0 && (zone != ZoneA || machine.series() != "n1" || gpus == 3 || gpus > 4):
		return 0, invalid("Invalid value for field 'resource.guestAccelerators'.")
	case (gpus > 0 || s.Model == spot) && s.OnMaintenance != "TERMINATE":
		return 0, invalid("This instance does not support live migration.")
	case machine.series() == "e2" && s.Model != spot && s.OnMaintenance == "TERMINATE":
		return 0, invalid("e2 instances do not support onHostMaintenance=TERMINATE unless they are preemptible.")
	case s.Model == spot && (s.Restart == nil || *s.Restart):
		return 0, invalid("A preemptible instance cannot restart automatically.")
	case len(i.NetworkInterfaces) != 1 || i.NetworkInterfaces[0].Subnetwork != subnetworkLink:
		return 0, invalid("Invalid value for field 'resource.networkInterfaces'.")
	case len(i.Disks) != 1 || !i.Disks[0].Boot || images[i.Disks[0].Params.Image] == 0 || i.Disks[0].Params.SizeGiB < images[i.Disks[0].Params.Image]:
		return 0, invalid("Invalid value for field 'resource.disks[0]'.")
	}
	return gpus, checkLabels(i.Labels)
}

func checkLabels(labels map[string]string) *failure {
	for key, value := range labels {
		if !labelForm.MatchString(key + "=" + value) {
			return invalid("Invalid value for field 'resource.labels': '%s'.", key)
		}
	}
	return nil
}

// userData is what cloud-init would make of the metadata.
func (i Instance) userData() []byte {
	values := map[string]string{}
	for _, item := range i.Metadata.Items {
		values[item.Key] = item.Value
	}
	if values["user-data-encoding"] != "base64" {
		return []byte(values["user-data"])
	}
	data, _ := base64.StdEncoding.DecodeString(values["user-data"]) // A machine with none does not boot.
	return data
}
