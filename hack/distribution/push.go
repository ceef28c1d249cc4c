package distribution

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

// Push builds every program for each GOARCH and pushes one multi-platform image of each, with the credentials that
// `docker login` left.
func Push(ctx context.Context, o Options, arches []string, progress io.Writer) error {
	indexes, err := buildIndexes(ctx, o, arches, progress)
	if err != nil {
		return err
	}
	for i, program := range Programs {
		tag, err := name.NewTag(o.Image(program))
		if err != nil {
			return err
		}
		if err := remote.WriteIndex(tag, indexes[i], remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
			return fmt.Errorf("pushing %s: %w", tag, err)
		}
		_, _ = fmt.Fprintf(progress, "Pushed %s\n", tag)
	}
	return nil
}

// WriteImages writes what Push would send, as an OCI layout for each program under dir.
func WriteImages(ctx context.Context, dir string, o Options, arches []string, progress io.Writer) error {
	indexes, err := buildIndexes(ctx, o, arches, progress)
	if err != nil {
		return err
	}
	for i, program := range Programs {
		path := filepath.Join(dir, "nested-"+program)
		if err := os.RemoveAll(path); err != nil {
			return err
		}
		store, err := layout.Write(path, empty.Index)
		if err == nil {
			err = store.AppendIndex(indexes[i], layout.WithAnnotations(map[string]string{"org.opencontainers.image.ref.name": o.Tag()}))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// BinDir is where Push and WriteImages leave the programs of a GOARCH.
func (o Options) BinDir(arch string) string { return filepath.Join(o.Root, "bin", "release", arch) }

// buildIndexes returns one for each of the Programs.
func buildIndexes(ctx context.Context, o Options, arches []string, progress io.Writer) ([]v1.ImageIndex, error) {
	if err := o.Validate(); err != nil {
		return nil, err
	}
	if len(arches) == 0 {
		return nil, errors.New("no architecture to build for")
	}
	indexes := slices.Repeat([]v1.ImageIndex{empty.Index}, len(Programs))
	for _, arch := range arches {
		_, _ = fmt.Fprintf(progress, "Building for linux/%s\n", arch)
		images, err := BuildImages(ctx, o, ImageOptions{BinDir: o.BinDir(arch), Arch: arch, Compress: true})
		if err != nil {
			return nil, err
		}
		for i, image := range images {
			indexes[i] = mutate.AppendManifests(indexes[i], mutate.IndexAddendum{
				Add:        image.Image,
				Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: arch}},
			})
		}
	}
	return indexes, nil
}
