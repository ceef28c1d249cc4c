package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/hack/distribution"
)

const (
	plugin   = "kubectl-nested"
	homepage = "https://github.com/clusterapiprovidernested/cluster-api-provider-nested"

	krewHead = `apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: nested
spec:
  version: %s
  homepage: %s
  shortDescription: Manage clusters that run inside a cluster
  description: Creates, reaches, examines, backs up and deletes the tenants of the Cluster API provider nested.
  platforms:
`
	krewPlatform = `  - selector:
      matchLabels: {os: %s, arch: %s}
    uri: %q
    sha256: %q
    bin: %s
`
)

// writePlugins writes an archive for each platform, and the krew manifest. It returns the programs' paths.
func (d dist) writePlugins(ctx context.Context) (programs []string, err error) {
	manifest, url := fmt.Appendf(nil, krewHead, d.Tag(), homepage), cmp.Or(strings.TrimSuffix(d.url, "/"), homepage+"/releases/download/"+d.Tag())
	for _, platform := range d.platforms {
		goos, arch, ok := strings.Cut(platform, "/")
		if !ok {
			return nil, fmt.Errorf("platform %q is not of the form OS/ARCH", platform)
		}
		_, _ = fmt.Fprintf(d.progress, "Building %s for %s\n", plugin, platform)
		program, err := d.buildPlugin(ctx, goos, arch)
		if err != nil {
			return nil, err
		}
		name := fmt.Sprintf("%s-%s-%s.tar.gz", plugin, goos, arch)
		sum, err := distribution.WriteArchive(d.path(name), []distribution.Member{
			{Name: filepath.Base(program), Source: program, Executable: true}, {Name: "LICENSE", Source: filepath.Join(d.Root, "LICENSE")},
		})
		if err != nil {
			return nil, err
		}
		programs, manifest = append(programs, program), fmt.Appendf(manifest, krewPlatform, goos, arch, url+"/"+name, sum, filepath.Base(program))
	}
	return programs, os.WriteFile(d.path("krew-nested.yaml"), manifest, 0o644)
}

// buildPlugin returns the program's path.
func (d dist) buildPlugin(ctx context.Context, goos, arch string) (string, error) {
	program, err := filepath.Abs(filepath.Join(d.BinDir(arch), goos, plugin))
	if err != nil {
		return "", err
	}
	if goos == "windows" {
		program += ".exe"
	}
	return program, distribution.Compiler{Root: d.Root, OS: goos, Arch: arch, Version: d.Tag()}.Compile(ctx, program, plugin)
}
