package archive

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Store holds archives. One that Put has not finished is never found under its path.
type Store interface {
	Put(ctx context.Context, path string, content io.Reader, size int64) error
	// Get fails with ErrUnusable if there is no such archive.
	Get(ctx context.Context, path string) (io.ReadCloser, error)
	// Delete succeeds if there is no such archive.
	Delete(ctx context.Context, path string) error
}

// Dir is a Store in a directory.
type Dir string

// Put implements Store.
func (d Dir) Put(_ context.Context, path string, content io.Reader, _ int64) error {
	target := filepath.Join(string(d), path)
	if err := os.MkdirAll(filepath.Dir(target), 0o700); err != nil {
		return err
	}
	partial, err := os.OpenFile(target+".part", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(partial, content)
	if err := errors.Join(err, partial.Sync(), partial.Close()); err != nil {
		return errors.Join(err, os.Remove(partial.Name()))
	}
	if err := os.Rename(partial.Name(), target); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(target))
}

// Get implements Store.
func (d Dir) Get(_ context.Context, path string) (io.ReadCloser, error) {
	file, err := os.Open(filepath.Join(string(d), path))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: the volume has no file %s", ErrUnusable, path)
	}
	return file, err
}

// Delete implements Store.
func (d Dir) Delete(_ context.Context, path string) error {
	target := filepath.Join(string(d), path)
	for _, file := range []string{target, target + ".part"} {
		if err := os.Remove(file); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// SyncDir makes the renames in a directory outlast a loss of power.
func SyncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
