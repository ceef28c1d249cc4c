// Package registry keeps images in a directory and serves them to a container runtime.
package registry

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/hack/ociimage"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/state"
)

// Store is a directory of blobs and tags. A tag appears only when its image is whole, so readers need no lock.
// Writers must take turns.
type Store string

// Put stores the image. It does not read the layers that the store already has.
func (s Store) Put(image ociimage.Image) error {
	if err := s.put(image); err != nil {
		return fmt.Errorf("storing %s: %w", image.Tag, err)
	}
	return nil
}

func (s Store) put(image ociimage.Image) error {
	layers, err := image.Layers()
	if err != nil {
		return err
	}
	for _, layer := range layers {
		if err := s.putLayer(layer); err != nil {
			return err
		}
	}
	for _, raw := range []func() ([]byte, error){image.RawConfigFile, image.RawManifest} {
		content, err := raw()
		if err != nil {
			return err
		}
		digest, _, err := v1.SHA256(bytes.NewReader(content))
		if err != nil {
			return err
		}
		if err := state.Write(s.blob(digest), bytes.NewReader(content), 0o644); err != nil {
			return err
		}
	}
	digest, err := image.Digest()
	if err != nil {
		return err
	}
	return state.Write(s.tag(image.Tag), strings.NewReader(digest.String()), 0o644)
}

func (s Store) putLayer(layer v1.Layer) error {
	digest, err := layer.Digest()
	if err != nil {
		return err
	}
	if _, err := os.Stat(s.blob(digest)); err == nil {
		return nil
	}
	content, err := layer.Compressed()
	if err != nil {
		return err
	}
	defer func() { _ = content.Close() }()
	hasher, err := v1.Hasher(digest.Algorithm)
	if err != nil {
		return err
	}
	unverified := s.blob(digest) + ".unverified"
	if err := state.Write(unverified, io.TeeReader(content, hasher), 0o644); err != nil {
		return err
	}
	if fmt.Sprintf("%x", hasher.Sum(nil)) != digest.Hex {
		return fmt.Errorf("layer %s does not match its digest", digest)
	}
	return os.Rename(unverified, s.blob(digest))
}

// Adopt takes an image from another store, sharing its files where it can.
func (s Store) Adopt(from Store, tag name.Tag) error {
	blobs, err := from.blobsOf(from.tag(tag))
	if err != nil {
		return err
	}
	for _, digest := range blobs {
		if _, err := os.Stat(s.blob(digest)); err == nil {
			continue
		}
		if err := state.Link(s.blob(digest), from.blob(digest), 0o644); err != nil {
			return err
		}
	}
	return state.Copy(s.tag(tag), from.tag(tag), 0o644)
}

// Prune removes the blobs that no tag leads to.
func (s Store) Prune() error {
	tags, err := os.ReadDir(filepath.Join(string(s), "tags"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	used := map[string]bool{}
	for _, tag := range tags {
		if strings.HasPrefix(tag.Name(), ".") {
			continue // left by a writer that was killed
		}
		blobs, err := s.blobsOf(filepath.Join(string(s), "tags", tag.Name()))
		if err != nil {
			return err
		}
		for _, digest := range blobs {
			used[s.blob(digest)] = true
		}
	}
	return filepath.WalkDir(filepath.Join(string(s), "blobs"), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || used[path] {
			return err
		}
		return os.Remove(path)
	})
}

func (s Store) blobsOf(tagFile string) ([]v1.Hash, error) {
	digest, err := readTag(tagFile)
	if err != nil {
		return nil, err
	}
	manifest, err := s.manifest(digest)
	if err != nil {
		return nil, err
	}
	blobs := []v1.Hash{digest, manifest.Config.Digest}
	for _, layer := range manifest.Layers {
		blobs = append(blobs, layer.Digest)
	}
	return blobs, nil
}

func (s Store) manifest(digest v1.Hash) (*v1.Manifest, error) {
	file, err := os.Open(s.blob(digest))
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return v1.ParseManifest(file)
}

func readTag(file string) (v1.Hash, error) {
	content, err := os.ReadFile(file)
	if err != nil {
		return v1.Hash{}, err
	}
	return v1.NewHash(string(content))
}

func (s Store) blob(digest v1.Hash) string {
	return filepath.Join(string(s), "blobs", digest.Algorithm, digest.Hex)
}

func (s Store) tag(tag name.Tag) string {
	return filepath.Join(string(s), "tags", url.PathEscape(tag.Name()))
}
