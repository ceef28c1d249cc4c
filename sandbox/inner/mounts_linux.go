package inner

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/parts"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/state"
)

const (
	cgroups     = "/sys/fs/cgroup"
	kernelFlags = unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC
)

// mountKernel mounts the /proc and /sys of the caller's new namespaces. The host's cgroups stay visible, because the
// kubelet does not start without them, but read-only.
func mountKernel() error {
	if err := mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE); err != nil {
		return err
	}
	tree, err := unix.OpenTree(unix.AT_FDCWD, cgroups, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE)
	if err != nil {
		return fmt.Errorf("cloning %s: %w", cgroups, err)
	}
	defer func() { _ = unix.Close(tree) }()
	readOnly := &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}
	if err := unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, readOnly); err != nil {
		return fmt.Errorf("making %s read-only (this needs Linux 5.12): %w", cgroups, err)
	}
	if err := mount("proc", "/proc", "proc", kernelFlags); err != nil {
		return err
	}
	if err := mount("sysfs", "/sys", "sysfs", kernelFlags); err != nil {
		return err
	}
	if err := unix.MoveMount(tree, "", unix.AT_FDCWD, cgroups, unix.MOVE_MOUNT_F_EMPTY_PATH); err != nil {
		return fmt.Errorf("mounting %s: %w", cgroups, err)
	}
	return nil
}

// mountNodeFiles gives a node or a machine its own copy, under home, of each directory that it writes.
func mountNodeFiles(dir state.Dir, home string) error {
	if err := mount("tmpfs", "/run", "tmpfs", 0); err != nil {
		return err
	}
	if err := os.Symlink(dir.Programs(), parts.Prefix); err != nil {
		return err
	}
	for target, mode := range map[string]fs.FileMode{"/var/lib": 0o755, "/var/log": 0o755, "/tmp": 0o777 | fs.ModeSticky} {
		source := filepath.Join(home, target)
		if err := os.MkdirAll(source, 0o755); err != nil {
			return err
		}
		if err := os.Chmod(source, mode); err != nil {
			return err
		}
		if err := mount(source, target, "", unix.MS_BIND); err != nil {
			return err
		}
	}
	// Volumes with mount propagation need a shared root. It is shared with nothing outside the node.
	return mount("", "/", "", unix.MS_REC|unix.MS_SHARED)
}

func mount(source, target, kind string, flags uintptr) error {
	if err := unix.Mount(source, target, kind, flags, ""); err != nil {
		return fmt.Errorf("mounting %s: %w", target, err)
	}
	return nil
}
