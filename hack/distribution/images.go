package distribution

import (
	"cmp"
	"context"
	"path/filepath"
	"runtime"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/hack/ociimage"
)

const imageUser = "65532:65532"

// ImageOptions say how to build the images of a release.
type ImageOptions struct {
	// BinDir receives the programs, and must keep them while the images are in use. Those it already holds are not
	// linked again unless their source changed.
	BinDir string
	// Arch is a GOARCH. Empty means this machine's.
	Arch string
	// Compress is for images that go to a remote registry.
	Compress bool
}

// BuildImages compiles the Programs and returns an image of each, in their order. Its digest changes only when the
// program does.
func BuildImages(ctx context.Context, o Options, how ImageOptions) ([]ociimage.Image, error) {
	dir, err := filepath.Abs(how.BinDir)
	if err != nil {
		return nil, err
	}
	arch := cmp.Or(how.Arch, runtime.GOARCH)
	if err := (Compiler{Root: o.Root, OS: "linux", Arch: arch}).Compile(ctx, dir+string(filepath.Separator), Programs...); err != nil {
		return nil, err
	}

	var images []ociimage.Image
	for _, program := range Programs {
		image, err := ociimage.Spec{
			Name:       o.Image(program),
			Layers:     []ociimage.Layer{ociimage.Base(), {"/" + program: ociimage.Program(filepath.Join(dir, program))}},
			Entrypoint: []string{"/" + program},
			User:       imageUser,
			Arch:       arch,
			Compress:   how.Compress,
		}.Build()
		if err != nil {
			return nil, err
		}
		images = append(images, image)
	}
	return images, nil
}
