package gce

import (
	"fmt"
	"slices"
	"strings"
)

const subnetworkLink = root + "/regions/" + Region + "/subnetworks/" + Subnetwork

// images has the size of each.
var images = map[string]int{ImageAMD64: 10, ImageARM64: 30}

type machineType struct {
	Name         string        `json:"name"`
	CPUs         int           `json:"guestCpus"`
	MemoryMiB    int           `json:"memoryMb"`
	Shared       bool          `json:"isSharedCpu"`
	Architecture string        `json:"architecture,omitempty"`
	Accelerators []accelerator `json:"accelerators,omitempty"`
}

type accelerator struct {
	Type  string `json:"guestAcceleratorType"`
	Count int    `json:"guestAcceleratorCount"`
}

var machineTypes = []machineType{
	{Name: "f1-micro", CPUs: 1, MemoryMiB: 614, Shared: true},
	{Name: "e2-micro", CPUs: 2, MemoryMiB: 1024, Shared: true},
	{Name: "e2-small", CPUs: 2, MemoryMiB: 2048, Shared: true},
	{Name: "e2-standard-2", CPUs: 2, MemoryMiB: 8192},
	{Name: "e2-standard-4", CPUs: 4, MemoryMiB: 16384},
	{Name: "e2-standard-8", CPUs: 8, MemoryMiB: 32768},
	{Name: "n1-standard-1", CPUs: 1, MemoryMiB: 3840},
	{Name: "n1-standard-8", CPUs: 8, MemoryMiB: 30720},
	{Name: "n2-standard-48", CPUs: 48, MemoryMiB: 196608, Architecture: "X86_64"},
	{Name: "t2a-standard-1", CPUs: 1, MemoryMiB: 4096, Architecture: "ARM64"},
	{Name: "g2-standard-4", CPUs: 4, MemoryMiB: 16384, Accelerators: []accelerator{{"nvidia-l4", 1}}},
	{Name: "ct5lp-hightpu-1t", CPUs: 24, MemoryMiB: 49152, Accelerators: []accelerator{{"ct5lp", 1}}},
}

func (t machineType) series() string {
	series, _, _ := strings.Cut(t.Name, "-")
	return strings.Replace(series, "custom", "n1", 1)
}

func (t machineType) gpus() (count int) {
	for _, a := range t.Accelerators {
		count += a.Count
	}
	return count
}

// machineNamed returns a predefined type, or a custom one that keeps the rules.
func machineNamed(name string) (machineType, bool) {
	if n := slices.IndexFunc(machineTypes, func(t machineType) bool { return t.Name == name }); n >= 0 {
		return machineTypes[n], true
	}
	t := machineType{Name: name}
	_, size, _ := strings.Cut(name, "custom-")
	if _, err := fmt.Sscanf(size, "%d-%d", &t.CPUs, &t.MemoryMiB); err != nil || t.CPUs < 1 || t.MemoryMiB%256 != 0 {
		return t, false
	}
	each, even := float64(t.MemoryMiB)/float64(t.CPUs), t.CPUs%2 == 0
	return t, map[string]bool{
		"e2": even && t.CPUs <= 32 && each >= 512 && each <= 8192 && t.MemoryMiB <= 128*1024,
		"n1": (even || t.CPUs == 1) && t.CPUs <= 96 && each >= 922 && each <= 6656,
		"n2": even && (t.CPUs <= 32 || t.CPUs%4 == 0) && t.CPUs <= 80 && each >= 512 && each <= 8192,
	}[t.series()]
}

func (c *Cloud) listMachineTypes(r call) (list[machineType], *failure) {
	return page(c, r, machineTypes, nil), nil
}

type acceleratorType struct {
	Name string `json:"name"`
	Most int    `json:"maximumCardsPerInstance"`
}

// listAcceleratorTypes has T4s in one zone only.
func (c *Cloud) listAcceleratorTypes(r call) (list[acceleratorType], *failure) {
	return page(c, r, []acceleratorType{{"nvidia-l4", 8}, {"nvidia-tesla-t4", 4}}, func(t acceleratorType) bool {
		return t.Name == "nvidia-l4" || r.PathValue("zone") == ZoneA
	}), nil
}

type subnetwork struct {
	Link    string `json:"selfLink"`
	Network string `json:"network"`
	Range   string `json:"ipCidrRange"`
}

func (c *Cloud) getSubnetwork(r call) (subnetwork, *failure) {
	if r.PathValue("region") != Region || r.PathValue("name") != Subnetwork {
		return subnetwork{}, missing(strings.TrimPrefix(r.URL.Path, "/compute/v1/"))
	}
	return subnetwork{subnetworkLink, network, c.options.Range.String()}, nil
}

type image struct {
	SizeGiB int `json:"diskSizeGb,string"`
}

func getImage(r call) (image, *failure) {
	name := strings.TrimPrefix(r.URL.Path, "/compute/v1/")
	if images[name] == 0 {
		return image{}, missing(name)
	}
	return image{images[name]}, nil
}
