package parts

import (
	"runtime"
	"slices"
	"strings"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/debian"
)

// triplets are the names that C toolchains have for Go's architectures.
var triplets = map[string]string{"amd64": "x86_64-linux-gnu", "arm64": "aarch64-linux-gnu"}

// Bundle returns the parts that a cell's VM runs beside the agent, in builds that work on any stock image.
func (c Cache) Bundle() []Part {
	// conda-forge's runc finds its libseccomp only under Prefix, so this one is linked statically.
	runc := Runc
	runc.Conda, runc.Tags = nil, slices.Concat(Runc.Tags, []string{"netgo", "osusergo"})
	triplet := triplets[c.Arch]
	if c.Arch != runtime.GOARCH {
		runc.CgoNeeds = slices.Concat(Runc.CgoNeeds, []debian.Package{
			{Name: "gcc-" + strings.ReplaceAll(triplet, "_", "-"), File: triplet + "-gcc"},
			{Name: "libseccomp-dev:" + c.Arch, File: "/usr/lib/" + triplet + "/libseccomp.a"},
		})
	}
	all := []Part{runc, Containerd, Super.NodeAgents(), CNI, ECRCredentialProvider}
	for i := range all {
		all[i].Portable = true
	}
	return all
}
