package images

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"os"

	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/hack/ociimage"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/parts"
)

// noNewPrivs returns the image of a setuid program that prints its effective user id. Layers of ociimage have no
// setuid files, so this one is written here.
func noNewPrivs(ctx context.Context, cache parts.Cache) (ociimage.Image, error) {
	path, err := cache.ForLinux().Program(ctx, parts.Super.NoNewPrivs(), "nonewprivs")
	if err != nil {
		return ociimage.Image{}, err
	}
	program, err := os.ReadFile(path)
	if err != nil {
		return ociimage.Image{}, err
	}
	var layer bytes.Buffer
	archive := tar.NewWriter(&layer)
	if err := archive.WriteHeader(&tar.Header{Name: "nnp", Mode: 0o6755, Size: int64(len(program))}); err != nil {
		return ociimage.Image{}, err
	}
	_, err = archive.Write(program)
	if err := errors.Join(err, archive.Close()); err != nil {
		return ociimage.Image{}, err
	}
	image, err := ociimage.Spec{
		Name: testImages + "nonewprivs:1.3", Layers: []ociimage.Layer{ociimage.Base()}, Cmd: []string{"/nnp"},
	}.Build()
	if err != nil {
		return ociimage.Image{}, err
	}
	image.Image, err = mutate.AppendLayers(image.Image, static.NewLayer(layer.Bytes(), types.OCIUncompressedLayer))
	return image, err
}
