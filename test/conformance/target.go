package main

import (
	_ "embed"
	"fmt"
	"slices"
)

// target is a cluster to test.
type target struct {
	name string
	// tenant is false for the super cluster.
	tenant bool
	// flags are those of kubectl nested create.
	flags []string
	// profile is a manifest to apply first.
	profile string
	// label narrows the suite.
	label string
	procs int
}

//go:embed cell-profile.yaml
var cellProfile string

var super = target{name: "super", procs: 16}

var targets = []target{
	super,
	{name: "trusted", tenant: true, flags: []string{"--profile", "trusted", "--scheduler"}, procs: 16},
	// A test whose pod the profile refuses holds its process for five idle minutes, and no flag of e2e.test shortens that.
	{name: "default", tenant: true, procs: 24},
	// Each pod has a kubelet, a containerd and a kube-proxy of its own.
	{name: "cell", tenant: true, flags: []string{"--profile", "conformance-cell"}, profile: cellProfile, label: "NodeConformance", procs: 6},
}

func findTarget(name string) (target, error) {
	i := slices.IndexFunc(targets, func(t target) bool { return t.name == name })
	if i < 0 {
		return target{}, fmt.Errorf("target %q: want super, trusted, default or cell", name)
	}
	return targets[i], nil
}
