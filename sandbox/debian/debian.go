// Package debian makes sure that the host has the few distribution packages that the sandbox needs.
package debian

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// SystemPath is where a distribution keeps programs. An ordinary user's PATH often lacks the sbin directories.
const SystemPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// Package is a Debian package, known by one of its files so that any distribution's equivalent will do.
type Package struct {
	Name string
	// File is a program's name or an absolute path.
	File string
}

// Path returns where the package's file is, or "" if it is absent.
func (p Package) Path() string {
	dirs := filepath.SplitList(SystemPath)
	if filepath.IsAbs(p.File) {
		dirs = []string{"/"}
	}
	for _, dir := range dirs {
		path := filepath.Join(dir, p.File)
		if _, err := os.Stat(path); err == nil {
			return path
		}
	}
	return ""
}

// Ensure installs the packages that are missing when it runs as root and has apt-get. Otherwise its error names them.
func Ensure(ctx context.Context, progress io.Writer, packages ...Package) error {
	var missing []string
	for _, p := range packages {
		if p.Path() == "" {
			missing = append(missing, p.Name)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	names := strings.Join(missing, " ")
	if _, err := exec.LookPath("apt-get"); err != nil || os.Geteuid() != 0 {
		return fmt.Errorf("some programs are missing; on Debian or Ubuntu, run: sudo apt-get install %s", names)
	}
	_, _ = fmt.Fprintf(progress, "  installing Debian packages: %s\n", names)
	// One unreachable source fails the update, and the packages may still be had from another.
	_ = aptGet(ctx, "update")
	return aptGet(ctx, append([]string{"install", "--yes", "--no-install-recommends"}, missing...)...)
}

func aptGet(ctx context.Context, args ...string) error {
	cmd := exec.CommandContext(ctx, "apt-get", append([]string{"-qq", "-o", "DPkg::Lock::Timeout=300"}, args...)...)
	cmd.Env = append(os.Environ(), "DEBIAN_FRONTEND=noninteractive")
	// Killing dpkg halfway leaves the host in need of repair.
	cmd.Cancel = nil
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("apt-get %s: %w\n%s", strings.Join(args, " "), err, out)
	}
	return nil
}
