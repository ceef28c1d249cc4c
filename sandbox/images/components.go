// Package images makes the images that a sandbox holds, under the names of the published ones, and reads the user's.
package images

import (
	"context"
	"strings"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/hack/ociimage"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/parts"
)

// Names that the sandbox's own configuration refers to.
var (
	Pause          = "registry.k8s.io/pause:3.10.1"
	CoreDNS        = "registry.k8s.io/coredns/coredns:" + parts.CoreDNS.Version
	ClusterAPICore = "registry.k8s.io/cluster-api/cluster-api-controller:" + parts.ClusterAPICore.Version
)

// component is an image of one program.
type component struct {
	name    string
	part    parts.Part
	program string
	path    string
	user    string
}

// Base returns the images of a bare sandbox: what its nodes, a tenant's control plane and tests run.
func Base(ctx context.Context, cache parts.Cache) ([]ociimage.Image, error) {
	components := []component{
		{Pause, parts.Pause, "pause", "/pause", "65535:65535"},
		{CoreDNS, parts.CoreDNS, "coredns", "/coredns", "65532:65532"},
		{"registry.k8s.io/etcd:" + strings.TrimPrefix(parts.Etcd.Version, "v") + "-0", parts.Etcd, "etcd", "/usr/local/bin/etcd", ""},
	}
	for _, release := range parts.Releases {
		components = append(components, controlPlane(release)...)
	}
	others, err := standIns(ctx, cache)
	if err != nil {
		return nil, err
	}
	images, err := buildComponents(ctx, cache, components)
	return append(others, images...), err
}

// ControlPlane returns the images that a tenant of that release runs.
func ControlPlane(ctx context.Context, cache parts.Cache, release parts.Kubernetes) ([]ociimage.Image, error) {
	return buildComponents(ctx, cache, controlPlane(release))
}

func controlPlane(release parts.Kubernetes) []component {
	var components []component
	for _, program := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"} {
		name := "registry.k8s.io/" + program + ":" + release.Version
		components = append(components, component{name, release.ControlPlane(), program, "/usr/local/bin/" + program, ""})
	}
	return components
}

func buildComponents(ctx context.Context, cache parts.Cache, components []component) ([]ociimage.Image, error) {
	var images []ociimage.Image
	for _, c := range components {
		image, err := c.build(ctx, cache)
		if err != nil {
			return nil, err
		}
		images = append(images, image)
	}
	return images, nil
}

// Core returns the image of Cluster API's core provider.
func Core(ctx context.Context, cache parts.Cache) (ociimage.Image, error) {
	return component{ClusterAPICore, parts.ClusterAPICore, parts.ClusterAPICore.Name, "/manager", "65532"}.build(ctx, cache)
}

func (c component) build(ctx context.Context, cache parts.Cache) (ociimage.Image, error) {
	source, err := cache.ForLinux().Program(ctx, c.part, c.program)
	if err != nil {
		return ociimage.Image{}, err
	}
	layer := ociimage.Base()
	if err := layer.AddProgram(ctx, c.path, source); err != nil {
		return ociimage.Image{}, err
	}
	return ociimage.Spec{Name: c.name, Layers: []ociimage.Layer{layer}, Entrypoint: []string{c.path}, User: c.user}.Build()
}
