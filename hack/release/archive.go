package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io/fs"
	"os"
	"time"
)

// writeArchive writes a tar.gz that depends only on the files' names, content and execute bits.
func writeArchive(path string, files fs.FS) error {
	var out bytes.Buffer
	zip := gzip.NewWriter(&out)
	archive := tar.NewWriter(zip)
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, statErr := entry.Info()
		content, readErr := fs.ReadFile(files, name)
		if err := errors.Join(statErr, readErr); err != nil {
			return err
		}
		header := &tar.Header{Name: name, Mode: 0o644, Size: int64(len(content)), ModTime: time.Unix(1, 0)}
		if info.Mode()&0o100 != 0 {
			header.Mode = 0o755
		}
		if err = archive.WriteHeader(header); err == nil {
			_, err = archive.Write(content)
		}
		return err
	})
	if err := errors.Join(err, archive.Close(), zip.Close()); err != nil {
		return err
	}
	return os.WriteFile(path, out.Bytes(), 0o644)
}
