package images

import (
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/hack/ociimage"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/debian"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/parts"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/state"
)

const testImages = "registry.k8s.io/e2e-test-images/"

// Busybox names the stand-in for the image of that name.
const Busybox = "busybox:1.37"

var busybox = debian.Package{Name: "busybox", File: "busybox"}

// agnhostTools are what upstream's image has beside its program, by their path in it.
var agnhostTools = map[string]debian.Package{
	"/bin/bash":       {Name: "bash", File: "bash"},
	"/usr/bin/curl":   {Name: "curl", File: "curl"},
	"/usr/bin/dig":    {Name: "bind9-dnsutils", File: "dig"},
	"/usr/bin/getent": {Name: "libc-bin", File: "getent"},
	"/usr/bin/nc":     {Name: "netcat-openbsd", File: "nc.openbsd"},
	"/usr/bin/ss":     {Name: "iproute2", File: "ss"},
}

// Packages returns the host's packages that Base takes programs from.
func Packages() []debian.Package {
	packages := []debian.Package{busybox}
	for _, path := range slices.Sorted(maps.Keys(agnhostTools)) {
		packages = append(packages, agnhostTools[path])
	}
	return packages
}

// standIns returns images that behave like the published busybox and agnhost, made of this machine's programs.
func standIns(ctx context.Context, cache parts.Cache) ([]ociimage.Image, error) {
	shell, err := busyboxLayer(ctx)
	if err != nil {
		return nil, err
	}
	tools, err := agnhostLayer(ctx, cache)
	if err != nil {
		return nil, err
	}
	return buildAll(
		ociimage.Spec{Name: Busybox, Layers: []ociimage.Layer{shell}, Cmd: []string{"sh"}},
		ociimage.Spec{
			Name:   testImages + "agnhost:" + parts.AgnhostVersion,
			Layers: []ociimage.Layer{shell, tools}, Entrypoint: []string{"/agnhost"}, Cmd: []string{"pause"},
		},
	)
}

func buildAll(specs ...ociimage.Spec) ([]ociimage.Image, error) {
	var images []ociimage.Image
	for _, spec := range specs {
		image, err := spec.Build()
		if err != nil {
			return nil, err
		}
		images = append(images, image)
	}
	return images, nil
}

func busyboxLayer(ctx context.Context) (ociimage.Layer, error) {
	applets, err := exec.CommandContext(ctx, busybox.Path(), "--list").Output()
	if err != nil {
		return nil, fmt.Errorf("listing busybox's programs: %w", err)
	}
	layer := ociimage.Base()
	for _, dir := range []string{"/home", "/root", "/run", "/usr/bin", "/var/log"} {
		layer[dir] = ociimage.Dir(0o755)
	}
	layer["/var/run"] = ociimage.Link("../run")
	layer["/usr/bin/env"] = ociimage.Link("/bin/busybox")
	for applet := range strings.FieldsSeq(string(applets)) {
		layer["/bin/"+applet] = ociimage.Link("busybox")
	}
	return layer, layer.AddProgram(ctx, "/bin/busybox", busybox.Path())
}

func agnhostLayer(ctx context.Context, cache parts.Cache) (ociimage.Layer, error) {
	part := parts.Super.Agnhost()
	agnhost, err := cache.ForLinux().Program(ctx, part, "agnhost")
	if err != nil {
		return nil, err
	}
	layer := ociimage.Layer{
		"/agnhost":   ociimage.Program(agnhost),
		"/agnhost-2": ociimage.Link("agnhost"),
		"/uploads":   ociimage.Dir(0o1777),
	}
	for path, tool := range agnhostTools {
		if err := layer.AddProgram(ctx, path, tool.Path()); err != nil {
			return nil, err
		}
	}
	certificates, err := agnhostCertificates(ctx, cache, part)
	if err != nil {
		return nil, err
	}
	for _, name := range agnhostFiles {
		content, err := os.ReadFile(filepath.Join(certificates, name))
		if err != nil {
			return nil, err
		}
		layer["/"+name] = ociimage.Data(content)
	}
	return layer, nil
}

// agnhostFiles are the test certificate and key that agnhost's TLS servers read.
var agnhostFiles = []string{"localhost.crt", "localhost.key"}

// agnhostCertificates caches the files, so that a warm start does not need Go's module cache.
func agnhostCertificates(ctx context.Context, cache parts.Cache, part parts.Part) (string, error) {
	return cache.Entry(ctx, "agnhost-certificates-"+part.Version, func(dir string) error {
		source, err := cache.Source(ctx, part, "k8s.io/kubernetes")
		if err != nil {
			return err
		}
		for _, name := range agnhostFiles {
			if err := state.Copy(filepath.Join(dir, name), filepath.Join(source, "test/images/agnhost/porter", name), 0o644); err != nil {
				return err
			}
		}
		return nil
	})
}
