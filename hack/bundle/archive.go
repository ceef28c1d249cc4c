package main

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// write puts the programs under bin/ in an archive that depends only on their names and content, and its digest beside
// it, as sha256sum would.
func write(path string, programs []string) (sum string, err error) {
	byName := func(a, b string) int { return cmp.Compare(filepath.Base(a), filepath.Base(b)) }
	var out bytes.Buffer
	zip := gzip.NewWriter(&out)
	archive := tar.NewWriter(zip)
	for _, program := range slices.SortedFunc(slices.Values(programs), byName) {
		content, err := os.ReadFile(program)
		if err != nil {
			return "", err
		}
		header := &tar.Header{Name: "bin/" + filepath.Base(program), Mode: 0o755, Size: int64(len(content)), ModTime: time.Unix(1, 0)}
		if err := archive.WriteHeader(header); err != nil {
			return "", err
		}
		if _, err := archive.Write(content); err != nil {
			return "", err
		}
	}
	if err := errors.Join(archive.Close(), zip.Close(), os.MkdirAll(filepath.Dir(path), 0o755)); err != nil {
		return "", err
	}
	sum = fmt.Sprintf("%x", sha256.Sum256(out.Bytes()))
	return sum, errors.Join(
		os.WriteFile(path, out.Bytes(), 0o644),
		os.WriteFile(path+".sha256", fmt.Appendf(nil, "%s  %s\n", sum, filepath.Base(path)), 0o644),
	)
}
