package distribution

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// Member is a file of an archive.
type Member struct {
	// Name is its path in the archive, and Source its path here.
	Name, Source string
	Executable   bool
}

// MembersOf returns the files under a directory.
func MembersOf(dir string) (members []Member, err error) {
	err = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			members = append(members, Member{Name: name, Source: filepath.Join(dir, name)})
		}
		return err
	})
	return members, err
}

// WriteArchive writes a tar.gz that depends on no file's time or mode, nor on their order, and returns its SHA-256.
func WriteArchive(path string, members []Member) (sum string, err error) {
	var out bytes.Buffer
	zip := gzip.NewWriter(&out)
	archive := tar.NewWriter(zip)
	for _, m := range slices.SortedFunc(slices.Values(members), func(a, b Member) int { return cmp.Compare(a.Name, b.Name) }) {
		if err := m.writeTo(archive); err != nil {
			return "", err
		}
	}
	if err := errors.Join(archive.Close(), zip.Close(), os.MkdirAll(filepath.Dir(path), 0o755)); err != nil {
		return "", err
	}
	return fmt.Sprintf("%x", sha256.Sum256(out.Bytes())), os.WriteFile(path, out.Bytes(), 0o644)
}

func (m Member) writeTo(archive *tar.Writer) error {
	content, err := os.ReadFile(m.Source)
	if err != nil {
		return err
	}
	header := &tar.Header{Name: m.Name, Mode: 0o644, Size: int64(len(content)), ModTime: time.Unix(1, 0)}
	if m.Executable {
		header.Mode = 0o755
	}
	if err = archive.WriteHeader(header); err == nil {
		_, err = archive.Write(content)
	}
	return err
}
