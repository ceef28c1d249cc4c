package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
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
		if err := writeArchive(d.path(name), os.DirFS(filepath.Dir(program))); err != nil {
			return nil, err
		}
		sum, err := checksum(d.path(name))
		if err != nil {
			return nil, err
		}
		programs, manifest = append(programs, program), fmt.Appendf(manifest, krewPlatform, goos, arch, url+"/"+name, sum, filepath.Base(program))
	}
	return programs, os.WriteFile(d.path("krew-nested.yaml"), manifest, 0o644)
}

// buildPlugin leaves the program in a directory that has nothing else but the licence.
func (d dist) buildPlugin(ctx context.Context, goos, arch string) (string, error) {
	program, err := filepath.Abs(filepath.Join(d.BinDir(arch), goos, plugin))
	if err != nil {
		return "", err
	}
	if goos == "windows" {
		program += ".exe"
	}
	build := exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-ldflags=-s -w -X main.version="+d.Tag(), "-o", program, "./cmd/"+plugin)
	build.Dir, build.Env = d.Root, append(os.Environ(), "CGO_ENABLED=0", "GOOS="+goos, "GOARCH="+arch)
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("go build: %w\n%s", err, out)
	}
	licence, err := os.ReadFile(filepath.Join(d.Root, "LICENSE"))
	if err != nil {
		return "", err
	}
	return program, os.WriteFile(filepath.Join(filepath.Dir(program), "LICENSE"), licence, 0o644)
}
