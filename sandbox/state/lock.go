package state

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// ProcessLock is a file that one process keeps locked for as long as it lives. Unlike a PID file it cannot go stale, so
// it never names an unrelated process.
type ProcessLock string

// Lock makes the calling process the holder until it ends. The holder must not call PID, which would drop the lock.
func (p ProcessLock) Lock() error {
	// A bare descriptor, because the garbage collector would close an os.File.
	fd, err := unix.Open(string(p), unix.O_RDWR|unix.O_CREAT|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return fmt.Errorf("opening %s: %w", p, err)
	}
	if err := unix.FcntlFlock(uintptr(fd), unix.F_SETLK, &unix.Flock_t{Type: unix.F_WRLCK}); err != nil {
		_ = unix.Close(fd)
		return fmt.Errorf("another process holds %s: %w", p, err)
	}
	return nil
}

// PID returns the holder's id in the caller's PID namespace, or 0 if there is no holder.
func (p ProcessLock) PID() (int, error) {
	file, err := os.Open(string(p))
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	defer func() { _ = file.Close() }()
	lock := unix.Flock_t{Type: unix.F_WRLCK}
	if err := unix.FcntlFlock(file.Fd(), unix.F_GETLK, &lock); err != nil {
		return 0, fmt.Errorf("querying %s: %w", p, err)
	}
	if lock.Type == unix.F_UNLCK {
		return 0, nil
	}
	if lock.Pid <= 0 {
		return 0, fmt.Errorf("%s is held by a process in another PID namespace", p)
	}
	return int(lock.Pid), nil
}

// Keeper is held by the sandbox's one background process on the host.
func (d Dir) Keeper() ProcessLock { return ProcessLock(d.Join("keeper.lock")) }

// Hub is held by the first process of the sandbox's namespaces.
func (d Dir) Hub() ProcessLock { return ProcessLock(d.Inside("hub.lock")) }
