package images

import (
	"archive/tar"
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/hack/ociimage"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/state"
)

var errNoNames = errors.New("it holds no named image; save the image by its name, not by its id")

func readPath(path, scratch string) ([]ociimage.Image, error) {
	if isLayout(path) {
		return readLayout(path)
	}
	if _, err := os.Stat(path); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return openArchive(path) }
	if manifest, err := tarball.LoadManifest(open); err == nil {
		return readDockerArchive(open, manifest)
	}
	dir := filepath.Join(scratch, "layout")
	if err := unpack(open, dir); err != nil || !isLayout(dir) {
		return nil, errors.Join(errors.New("it is neither a Docker archive nor an OCI archive or layout"), err)
	}
	return readLayout(dir)
}

func readDockerArchive(open tarball.Opener, manifest tarball.Manifest) ([]ociimage.Image, error) {
	var images []ociimage.Image
	for _, entry := range manifest {
		for _, repoTag := range entry.RepoTags {
			tag, err := name.NewTag(repoTag)
			if err != nil {
				return nil, err
			}
			image, err := tarball.Image(open, &tag)
			if err != nil {
				return nil, err
			}
			images = append(images, ociimage.Image{Image: image, Tag: tag})
		}
	}
	if len(images) == 0 {
		return nil, errNoNames
	}
	return images, nil
}

func isLayout(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, "oci-layout"))
	return err == nil
}

func readLayout(dir string) ([]ociimage.Image, error) {
	index, err := layout.ImageIndexFromPath(dir)
	if err != nil {
		return nil, err
	}
	manifest, err := index.IndexManifest()
	if err != nil {
		return nil, err
	}
	var images []ociimage.Image
	for _, entry := range manifest.Manifests {
		// Some tools put only the tag in the standard annotation, and that names no image.
		fullName := cmp.Or(entry.Annotations["io.containerd.image.name"], entry.Annotations["org.opencontainers.image.ref.name"])
		if !strings.ContainsAny(fullName, ":/") {
			continue
		}
		tag, err := name.NewTag(fullName)
		if err != nil {
			return nil, err
		}
		image, err := forPlatform(index, entry)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", tag, err)
		}
		images = append(images, ociimage.Image{Image: image, Tag: tag})
	}
	if len(images) == 0 {
		return nil, errNoNames
	}
	return images, nil
}

func forPlatform(parent v1.ImageIndex, entry v1.Descriptor) (v1.Image, error) {
	if !entry.MediaType.IsIndex() {
		return parent.Image(entry.Digest)
	}
	index, err := parent.ImageIndex(entry.Digest)
	if err != nil {
		return nil, err
	}
	manifest, err := index.IndexManifest()
	if err != nil {
		return nil, err
	}
	for _, child := range manifest.Manifests {
		if child.Platform == nil || child.Platform.Satisfies(platform) {
			return forPlatform(index, child)
		}
	}
	return nil, fmt.Errorf("no image for %s", platform)
}

// openArchive reads a tar file, compressed with gzip or not.
func openArchive(path string) (io.ReadCloser, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	buffered := bufio.NewReader(file)
	var content io.Reader = buffered
	if magic, _ := buffered.Peek(2); bytes.Equal(magic, []byte{0x1f, 0x8b}) {
		if content, err = gzip.NewReader(buffered); err != nil {
			return nil, errors.Join(err, file.Close())
		}
	}
	return struct {
		io.Reader
		io.Closer
	}{content, file}, nil
}

func unpack(open tarball.Opener, dir string) error {
	content, err := open()
	if err != nil {
		return err
	}
	defer func() { _ = content.Close() }()
	archive := tar.NewReader(content)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if header.Typeflag != tar.TypeReg {
			continue
		}
		if !filepath.IsLocal(header.Name) {
			return fmt.Errorf("entry %q leads out of the archive", header.Name)
		}
		if err := state.Write(filepath.Join(dir, header.Name), archive, 0o644); err != nil {
			return err
		}
	}
}
