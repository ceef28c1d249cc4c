package ociimage

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// Layer maps absolute paths in an image to what is there. Parent directories are implied.
type Layer map[string]File

// File is an entry of a layer. All belong to root and are readable by every user.
type File struct {
	kind    byte
	mode    int64
	source  string
	content []byte
	target  string
}

// Program is an executable copy of a file on this machine.
func Program(source string) File {
	return File{kind: tar.TypeReg, mode: 0o755, source: source}
}

// Data is a file with the given content.
func Data(content []byte) File {
	return File{kind: tar.TypeReg, mode: 0o644, content: content}
}

// Link is a symbolic link.
func Link(target string) File {
	return File{kind: tar.TypeSymlink, mode: 0o777, target: target}
}

// Dir is a directory.
func Dir(mode int64) File {
	return File{kind: tar.TypeDir, mode: mode}
}

// write gives the same bytes for the same content, whenever and by whomever the sources were made.
func (l Layer) write(w io.Writer) error {
	files := maps.Clone(l)
	for name := range l {
		if !path.IsAbs(name) || name != path.Clean(name) {
			return fmt.Errorf("%q is not a clean absolute path", name)
		}
		for dir := path.Dir(name); dir != "/"; dir = path.Dir(dir) {
			if _, ok := files[dir]; !ok {
				files[dir] = Dir(0o755)
			}
		}
	}
	archive := tar.NewWriter(w)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err := files[name].write(archive, name); err != nil {
			return fmt.Errorf("adding %s: %w", name, err)
		}
	}
	return archive.Close()
}

func (f File) write(archive *tar.Writer, name string) error {
	header := &tar.Header{
		Name: strings.TrimPrefix(name, "/"), Typeflag: f.kind, Mode: f.mode, Linkname: f.target, Size: int64(len(f.content)),
	}
	var content io.Reader = bytes.NewReader(f.content)
	if f.source != "" {
		file, err := os.Open(f.source)
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }()
		info, err := file.Stat()
		if err != nil {
			return err
		}
		header.Size, content = info.Size(), file
	}
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	_, err := io.Copy(archive, content)
	return err
}

func (l Layer) open() (io.ReadCloser, error) {
	r, w := io.Pipe()
	go func() { _ = w.CloseWithError(l.write(w)) }()
	return r, nil
}

// plainLayer is stored as it is. The library's own layers are always compressed, or held in memory.
type plainLayer struct {
	files  Layer
	digest v1.Hash
	size   int64
}

func newPlainLayer(files Layer) (v1.Layer, error) {
	r, err := files.open()
	if err != nil {
		return nil, err
	}
	defer func() { _ = r.Close() }()
	digest, size, err := v1.SHA256(r)
	return &plainLayer{files: files, digest: digest, size: size}, err
}

func (l *plainLayer) Digest() (v1.Hash, error)             { return l.digest, nil }
func (l *plainLayer) DiffID() (v1.Hash, error)             { return l.digest, nil }
func (l *plainLayer) Compressed() (io.ReadCloser, error)   { return l.files.open() }
func (l *plainLayer) Uncompressed() (io.ReadCloser, error) { return l.files.open() }
func (l *plainLayer) Size() (int64, error)                 { return l.size, nil }
func (l *plainLayer) MediaType() (types.MediaType, error)  { return types.OCIUncompressedLayer, nil }
