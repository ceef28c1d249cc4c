// Package ociimage builds container images from files, with no daemon. The same files always give the same digest.
package ociimage

import (
	"cmp"
	"fmt"
	"runtime"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

const searchPath = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// Image is an image and its name.
type Image struct {
	v1.Image
	Tag name.Tag
}

// Spec describes a Linux image.
type Spec struct {
	Name       string
	Layers     []Layer
	Entrypoint []string
	Cmd        []string
	User       string
	// Arch is a GOARCH. Empty means this machine's.
	Arch string
	// Compress is worth its time only for an image that crosses a real network.
	Compress bool
}

// Build returns the image. It reads the layers' sources now and again whenever the image's content is read.
func (s Spec) Build() (Image, error) {
	image, err := s.build()
	if err != nil {
		return Image{}, fmt.Errorf("building image %s: %w", s.Name, err)
	}
	return image, nil
}

func (s Spec) build() (Image, error) {
	tag, err := name.NewTag(s.Name)
	if err != nil {
		return Image{}, err
	}
	image := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	image, err = mutate.ConfigFile(image, &v1.ConfigFile{
		OS:           "linux",
		Architecture: cmp.Or(s.Arch, runtime.GOARCH),
		RootFS:       v1.RootFS{Type: "layers"},
		Config:       v1.Config{Entrypoint: s.Entrypoint, Cmd: s.Cmd, User: s.User, Env: []string{searchPath}, WorkingDir: "/"},
	})
	if err != nil {
		return Image{}, err
	}
	for _, files := range s.Layers {
		layer, err := s.layer(files)
		if err != nil {
			return Image{}, err
		}
		if image, err = mutate.AppendLayers(image, layer); err != nil {
			return Image{}, err
		}
	}
	return Image{Image: image, Tag: tag}, nil
}

func (s Spec) layer(files Layer) (v1.Layer, error) {
	if s.Compress {
		return tarball.LayerFromOpener(files.open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
	}
	return newPlainLayer(files)
}

// Base is the least that programs expect of a file system: /tmp, and names for the usual users.
func Base() Layer {
	return Layer{
		"/tmp": Dir(0o1777),
		"/etc/passwd": Data([]byte("root:x:0:0:root:/root:/bin/sh\n" +
			"nonroot:x:65532:65532:nonroot:/:/bin/false\nnobody:x:65534:65534:nobody:/:/bin/false\n")),
		"/etc/group": Data([]byte("root:x:0:\nnonroot:x:65532:\nnobody:x:65534:\n")),
	}
}
