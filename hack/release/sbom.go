package main

import (
	"bytes"
	"cmp"
	"debug/buildinfo"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	cdx "github.com/CycloneDX/cyclonedx-go"
	"k8s.io/apimachinery/pkg/util/sets"
)

// writeSBOM lists the Go modules that the programs say they were linked from.
func (d dist) writeSBOM(programs []string) error {
	byRef, uses := map[string]cdx.Component{}, map[string]sets.Set[string]{}
	for _, program := range programs {
		info, err := buildinfo.ReadFile(program)
		if err != nil {
			return err
		}
		name := path.Base(info.Path)
		if uses[name] == nil {
			byRef[name], uses[name] = cdx.Component{BOMRef: name, Type: cdx.ComponentTypeApplication, Name: name, Version: d.Tag()}, sets.New[string]()
		}
		add := func(module, version string) {
			ref := "pkg:golang/" + module + "@" + strings.ReplaceAll(version, "+", "%2B")
			byRef[ref] = cdx.Component{BOMRef: ref, PackageURL: ref, Type: cdx.ComponentTypeLibrary, Name: module, Version: version}
			uses[name].Insert(ref)
		}
		add("stdlib", strings.TrimPrefix(strings.Fields(info.GoVersion)[0], "go"))
		for _, dep := range info.Deps {
			dep = cmp.Or(dep.Replace, dep)
			add(dep.Path, dep.Version)
		}
	}
	bom := cdx.NewBOM()
	bom.Metadata = &cdx.Metadata{Component: &cdx.Component{Type: cdx.ComponentTypeApplication, Name: "nested", Version: d.Tag()}}
	bom.Components, bom.Dependencies = &[]cdx.Component{}, &[]cdx.Dependency{}
	for _, ref := range slices.Sorted(maps.Keys(byRef)) {
		*bom.Components = append(*bom.Components, byRef[ref])
		if uses[ref] != nil {
			*bom.Dependencies = append(*bom.Dependencies, cdx.Dependency{Ref: ref, Dependencies: new(sets.List(uses[ref]))})
		}
	}
	var text bytes.Buffer
	if err := cdx.NewBOMEncoder(&text, cdx.BOMFileFormatJSON).SetPretty(true).Encode(bom); err != nil {
		return err
	}
	return os.WriteFile(d.path("sbom.cdx.json"), text.Bytes(), 0o644)
}
