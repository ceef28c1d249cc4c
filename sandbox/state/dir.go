// Package state knows where a sandbox keeps its files.
package state

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"syscall"
)

// NameVariable names the environment variable that picks a sandbox.
const NameVariable = "NESTED_SANDBOX"

// DefaultName is the sandbox that is meant when none is picked.
const DefaultName = "default"

// The length keeps the sockets in the directory within the kernel's limit on their paths.
var validName = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,30}[a-z0-9])?$`)

// Dir is the directory of one sandbox. It is under /var/tmp because the sandbox's own user ids must be able to reach
// it, which rules out a home directory, and because it is too large for memory.
type Dir string

// Named returns the calling user's sandbox of that name. Empty means the default one.
func Named(name string) (Dir, error) {
	name = cmp.Or(name, DefaultName)
	if !validName.MatchString(name) {
		return "", fmt.Errorf("%s=%q: a name is 1 to 32 lower-case letters, digits and inner dashes", NameVariable, name)
	}
	d := Dir(fmt.Sprintf("/var/tmp/nested-sandbox-%d/%s", os.Geteuid(), name))
	if err := d.checkParent(); err != nil && !os.IsNotExist(err) {
		return "", err
	}
	return d, nil
}

// Create makes the directory. Other users can pass through it but not list it.
func (d Dir) Create() error {
	if err := os.MkdirAll(string(d), 0o711); err != nil {
		return err
	}
	return d.checkParent()
}

// Remove deletes the directory, and its parent with the last sandbox.
func (d Dir) Remove() error {
	if err := os.RemoveAll(string(d)); err != nil {
		return err
	}
	_ = os.Remove(filepath.Dir(string(d)))
	return nil
}

// checkParent matters because anyone may create that name in /var/tmp, and programs are run from under it.
func (d Dir) checkParent() error {
	parent := filepath.Dir(string(d))
	info, err := os.Lstat(parent)
	if err != nil {
		return err
	}
	if stat, ok := info.Sys().(*syscall.Stat_t); !ok || int(stat.Uid) != os.Geteuid() || !info.IsDir() {
		return fmt.Errorf("%s is not a directory of yours: have it removed", parent)
	}
	return nil
}

// Name is the sandbox's name.
func (d Dir) Name() string { return filepath.Base(string(d)) }

// Join returns a path in the directory.
func (d Dir) Join(elements ...string) string {
	return filepath.Join(append([]string{string(d)}, elements...)...)
}

// HostKubeconfig is the super admin's kubeconfig for the host's network.
func (d Dir) HostKubeconfig() string { return d.Join("kubeconfig") }

// Tools is what `exec` puts first on PATH.
func (d Dir) Tools() string { return d.Join("tools") }

// Programs has bin/ and lib/, with everything that the sandbox runs outside containers.
func (d Dir) Programs() string { return d.Join("programs") }

// Program is the path of one of those programs.
func (d Dir) Program(name string) string { return d.Join("programs", "bin", name) }

// Self is the copy of the sandbox's own program that its background processes run.
func (d Dir) Self() string { return d.Program("sandbox") }

// Images is the registry's store.
func (d Dir) Images() string { return d.Join("images") }

// Inside returns a path in the only subdirectory that belongs to the sandbox's own root user.
func (d Dir) Inside(elements ...string) string {
	return d.Join(append([]string{"inside"}, elements...)...)
}

// Config returns the path of a component's configuration file, certificate or key.
func (d Dir) Config(name string) string { return d.Inside("config", name) }

// Logs has a file for each process that runs outside containers.
func (d Dir) Logs() string { return d.Inside("logs") }

// RuntimeSocket is where a node's containerd listens.
func (d Dir) RuntimeSocket(node string) string { return d.Inside(node, "containerd.sock") }

// EnforcerSocket is where a node's NetworkPolicy enforcer hears of new pods.
func (d Dir) EnforcerSocket(node string) string { return d.Inside(node, "enforcer.sock") }

// Machines has a directory for each running machine of the local cloud.
func (d Dir) Machines() string { return d.Inside("machines") }

// RelaySocket is where the host asks for a connection to an address inside.
func (d Dir) RelaySocket() string { return d.Inside("relay.sock") }

// TargetWanted exists once a target is to run.
func (d Dir) TargetWanted(name string) string { return d.Join("targets", name) }

// TargetKubeconfig is that of a target's admin, for the sandbox's own network.
func (d Dir) TargetKubeconfig(name string) string { return d.Join(name + ".kubeconfig") }
