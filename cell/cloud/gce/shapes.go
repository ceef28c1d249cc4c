package gce

import (
	"fmt"
	"regexp"
	"strconv"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud"
)

const (
	mib = 1 << 20
	// memoryStep is what a custom shape's memory is a multiple of, in MiB.
	memoryStep = 256
)

// series is a machine series that has custom shapes. Memory is in MiB.
type series struct {
	name, prefix string
	// minPerCPU and maxPerCPU limit the memory for each vCPU, and maxMemory that of the VM.
	minPerCPU, maxPerCPU, maxMemory int64
	maxCPUs                         int64
	hasCPUs                         func(int64) bool
}

var customSeries = []series{
	{"e2", "e2-custom-", 512, 8192, 128 << 10, 32, func(n int64) bool { return n%2 == 0 }},
	{"n1", "custom-", 922, 6656, 624 << 10, 96, func(n int64) bool { return n == 1 || n%2 == 0 }},
	{"n2", "n2-custom-", 512, 8192, 640 << 10, 80, func(n int64) bool { return n%2 == 0 && n <= 32 || n%4 == 0 }},
}

// shape is a custom machine type.
type shape struct {
	series
	cpus, memory int64
}

func (s shape) String() string { return fmt.Sprintf("%s%d-%d", s.prefix, s.cpus, s.memory) }

func (s shape) valid() bool {
	return s.cpus > 0 && s.cpus <= s.maxCPUs && s.hasCPUs(s.cpus) &&
		s.memory%memoryStep == 0 && s.memory >= s.minPerCPU*s.cpus && s.memory <= min(s.maxPerCPU*s.cpus, s.maxMemory)
}

var shapeName = regexp.MustCompile(`^(.*custom-)([1-9]\d{0,2})-([1-9]\d{0,6})$`)

// fit returns the series' smallest shape that meets the requirements, which is also its cheapest.
func (s series) fit(need cloud.Requirements) (shape, bool) {
	if need.Type != "" {
		parts := shapeName.FindStringSubmatch(need.Type)
		if parts == nil || parts[1] != s.prefix {
			return shape{}, false
		}
		named := shape{series: s}
		named.cpus, _ = strconv.ParseInt(parts[2], 10, 64) // The pattern has checked both.
		named.memory, _ = strconv.ParseInt(parts[3], 10, 64)
		return named, named.valid()
	}
	for cpus := max(need.CPUs, 1); cpus <= s.maxCPUs; cpus++ {
		memory := max((need.Memory+mib-1)/mib, s.minPerCPU*cpus)
		if found := (shape{s, cpus, (memory + memoryStep - 1) / memoryStep * memoryStep}); found.valid() {
			return found, true
		}
	}
	return shape{}, false
}
