// Package parts obtains the pinned third-party programs that the sandbox and the tests run, and keeps them in a cache
// that any number of processes may share.
package parts

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/gofrs/flock"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/checkout"
)

// CacheVariable names the environment variable that moves the cache.
const CacheVariable = "NESTED_CACHE"

// Cache is a directory of finished parts.
type Cache struct {
	// Dir holds the parts.
	Dir string
	// Root is the checkout, whose modules under hack/parts pin the versions.
	Root string
	// OS and Arch say what machine the programs are for.
	OS, Arch string
	// Progress is told of everything slow.
	Progress io.Writer
}

// Dir returns the user's cache directory.
func Dir() (string, error) {
	if dir := os.Getenv(CacheVariable); dir != "" {
		return filepath.Abs(dir)
	}
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("no place for the cache, set %s: %w", CacheVariable, err)
	}
	return filepath.Join(dir, "nested"), nil
}

// Open returns the user's cache of programs for this machine.
func Open(root string, progress io.Writer) (Cache, error) {
	dir, err := Dir()
	return Cache{Dir: dir, Root: root, OS: runtime.GOOS, Arch: runtime.GOARCH, Progress: progress}, err
}

// OpenHere is Open for the checkout that the program runs in.
func OpenHere(progress io.Writer) (Cache, error) {
	root, err := checkout.Root()
	if err != nil {
		return Cache{}, err
	}
	return Open(root, progress)
}

// ForLinux returns the same cache, giving programs that run in containers.
func (c Cache) ForLinux() Cache {
	c.OS = "linux"
	return c
}

// Lock waits until no other process holds the named lock, and takes it. It is lost when the process ends.
func (c Cache) Lock(ctx context.Context, name string) (unlock func(), err error) {
	dir := filepath.Join(c.Dir, "locks")
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(dir, name))
	locked, err := lock.TryLock()
	if err == nil && !locked {
		c.say("waiting for another process to finish with %s", name)
		_, err = lock.TryLockContext(ctx, 100*time.Millisecond)
	}
	if err != nil {
		return nil, fmt.Errorf("locking %s: %w", name, err)
	}
	return func() { _ = lock.Unlock() }, nil
}

// Entry returns the directory called name, having fill make its content if there is none yet. Only one process fills
// an entry, and a fill that fails or is killed leaves no entry.
func (c Cache) Entry(ctx context.Context, name string, fill func(dir string) error) (string, error) {
	dir := filepath.Join(c.Dir, "parts", name)
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	unlock, err := c.Lock(ctx, name)
	if err != nil {
		return "", err
	}
	defer unlock()
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}

	partial := dir + ".partial"
	if err := os.RemoveAll(partial); err != nil {
		return "", err
	}
	if err := os.MkdirAll(partial, 0o755); err != nil {
		return "", err
	}
	if err := fill(partial); err != nil {
		_ = os.RemoveAll(partial)
		return "", err
	}
	return dir, os.Rename(partial, dir)
}

func (c Cache) say(format string, args ...any) {
	_, _ = fmt.Fprintf(c.Progress, "  "+format+"\n", args...)
}
