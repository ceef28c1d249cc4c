package ec2

import "slices"

type imageXML struct {
	ID           string       `xml:"imageId"`
	State        string       `xml:"imageState"`
	Architecture string       `xml:"architecture"`
	BootMode     string       `xml:"bootMode,omitempty"`
	RootType     string       `xml:"rootDeviceType"`
	RootDevice   string       `xml:"rootDeviceName"`
	Mappings     []mappingXML `xml:"blockDeviceMapping>item"`
}

type mappingXML struct {
	Device string `xml:"deviceName"`
	Size   int    `xml:"ebs>volumeSize"`
}

func (c *Cloud) image(id string) (Image, *failure) {
	n := slices.IndexFunc(c.options.Images, func(i Image) bool { return i.ID == id })
	if n < 0 {
		return Image{}, fail("InvalidAMIID.NotFound", "The image id '[%s]' does not exist", id)
	}
	return c.options.Images[n], nil
}

func (c *Cloud) describeImages(q query) (reply, *failure) {
	ids := q.strings("ImageId")
	for _, id := range ids {
		if _, failed := c.image(id); failed != nil {
			return reply{}, failed
		}
	}
	found, next, failed := list(c, q, 1000, c.options.Images, func(i Image) bool { return ids == nil || slices.Contains(ids, i.ID) })
	return reply{NextToken: next, Images: setOf(found, func(i Image) imageXML {
		x := imageXML{ID: i.ID, State: "available", Architecture: i.Architecture, RootType: "ebs", RootDevice: i.RootDevice}
		if i.DataDevice != "" {
			x.Mappings = append(x.Mappings, mappingXML{i.DataDevice, dataGiB})
		}
		x.Mappings = append(x.Mappings, mappingXML{i.RootDevice, i.SizeGiB})
		if i.UEFIOnly {
			x.BootMode = "uefi"
		}
		return x
	})}, failed
}

type typeXML struct {
	Name           string       `xml:"instanceType"`
	Architecture   string       `xml:"processorInfo>supportedArchitectures>item"`
	CPUs           int          `xml:"vCpuInfo>defaultVCpus"`
	Memory         int          `xml:"memoryInfo>sizeInMiB"`
	Addresses      int          `xml:"networkInfo>ipv4AddressesPerInterface"`
	RootType       string       `xml:"supportedRootDeviceTypes>item"`
	Virtualization string       `xml:"supportedVirtualizationTypes>item"`
	Markets        []string     `xml:"supportedUsageClasses>item"`
	BootModes      []string     `xml:"supportedBootModes>item"`
	GPUs           *set[gpuXML] `xml:"gpuInfo>gpus"`
}

type gpuXML struct {
	Maker string `xml:"manufacturer"`
	Count int    `xml:"count"`
}

func (c *Cloud) describeInstanceTypes(q query) (reply, *failure) {
	if _, failed := q.filters(); failed != nil {
		return reply{}, failed
	}
	found, next, failed := list(c, q, 100, c.options.Types, func(Type) bool { return true })
	return reply{NextToken: next, Types: setOf(found, func(t Type) typeXML {
		x := typeXML{
			Name: t.Name, Architecture: t.Architecture, CPUs: t.CPUs, Memory: t.MemoryMiB, Addresses: 1,
			RootType: "ebs", Virtualization: "hvm", Markets: []string{onDemand}, BootModes: []string{"legacy-bios"},
		}
		if !t.OneAddress {
			x.Addresses = 2
		}
		if t.Spot > 0 {
			x.Markets = append(x.Markets, spot)
		}
		if !t.BIOSOnly {
			x.BootModes = append(x.BootModes, "uefi")
		}
		if t.GPUs > 0 {
			x.GPUs = &set[gpuXML]{[]gpuXML{{t.GPUMaker, t.GPUs}}}
		}
		return x
	})}, failed
}

type offeringXML struct {
	Type         string `xml:"instanceType"`
	LocationType string `xml:"locationType"`
	Zone         string `xml:"location"`
}

func (c *Cloud) describeInstanceTypeOfferings(q query) (reply, *failure) {
	const byZone = "availability-zone"
	if q.get("LocationType") != byZone {
		return reply{}, fail(invalidValue, "This cloud lists offerings only by %s.", byZone)
	}
	filters, failed := q.filters("location")
	if failed != nil {
		return reply{}, failed
	}
	var all []offeringXML
	for _, zone := range c.zones() {
		for _, t := range c.options.Types {
			if t.soldIn(zone) {
				all = append(all, offeringXML{t.Name, byZone, zone})
			}
		}
	}
	found, next, failed := list(c, q, 1000, all, func(o offeringXML) bool { return filters.allow("location", o.Zone) })
	return reply{NextToken: next, Offerings: &set[offeringXML]{found}}, failed
}
