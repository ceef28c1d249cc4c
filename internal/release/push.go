package release

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

// Push builds every program for each GOARCH and pushes one multi-platform image of each, with the credentials that
// `docker login` left. The binaries stay under bin/release/.
func Push(ctx context.Context, o Options, arches []string, progress io.Writer) error {
	if err := o.Validate(); err != nil {
		return err
	}
	if len(arches) == 0 {
		return errors.New("no architecture to build for")
	}
	platforms := make([][]mutate.IndexAddendum, len(Programs))
	for _, arch := range arches {
		_, _ = fmt.Fprintf(progress, "Building for linux/%s\n", arch)
		images, err := BuildImages(ctx, o, ImageOptions{BinDir: filepath.Join(o.Root, "bin", "release", arch), Arch: arch, Compress: true})
		if err != nil {
			return err
		}
		for i, image := range images {
			platforms[i] = append(platforms[i], mutate.IndexAddendum{
				Add:        image.Image,
				Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: arch}},
			})
		}
	}
	for i, program := range Programs {
		tag, err := name.NewTag(o.Image(program))
		if err != nil {
			return err
		}
		index := mutate.AppendManifests(empty.Index, platforms[i]...)
		if err := remote.WriteIndex(tag, index, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
			return fmt.Errorf("pushing %s: %w", tag, err)
		}
		_, _ = fmt.Fprintf(progress, "Pushed %s\n", tag)
	}
	return nil
}
