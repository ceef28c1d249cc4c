package main

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// phase is a set of tests that one call of ginkgo runs.
type phase struct {
	name   string
	labels string
	// alone says that each test needs the cluster to itself.
	alone bool
}

var (
	parallel = phase{name: "parallel", labels: "Conformance && !Serial && !Disruptive"}
	serial   = phase{name: "serial", labels: "Conformance && (Serial || Disruptive)", alone: true}
	phases   = []phase{parallel, serial}
)

// findPhases returns the phase of that name, or all for no name.
func findPhases(name string) ([]phase, error) {
	if name == "" {
		return phases, nil
	}
	i := slices.IndexFunc(phases, func(p phase) bool { return p.name == name })
	if i < 0 {
		return nil, fmt.Errorf("phase %q: want parallel or serial", name)
	}
	return phases[i : i+1], nil
}

// junit is the file that e2e.test writes when given the directory and the phase's prefix.
func (p phase) junit(dir string) string { return filepath.Join(dir, "junit_"+p.prefix()+"01.xml") }

func (p phase) prefix() string { return p.name + "_" }

func (p phase) log(dir string) string { return filepath.Join(dir, p.name+".log") }

// focusOn returns the regular expression that matches the tests of these full names.
func focusOn(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = regexp.QuoteMeta(name)
	}
	return strings.Join(quoted, "|")
}
