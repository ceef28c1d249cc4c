package local

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/configure"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/execve"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/keeper"
)

const resolvConf = "/etc/resolv.conf"

// Exec replaces this process with the command, on the hub's network and with cluster DNS. It returns only if it fails.
func (d Driver) Exec(command []string) error {
	if err := os.Setenv("KUBECONFIG", configure.ExecKubeconfig(d.Dir)); err != nil {
		return err
	}
	// No proxy can be reached from inside.
	for _, name := range []string{"http_proxy", "https_proxy", "all_proxy", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"} {
		if err := os.Unsetenv(name); err != nil {
			return err
		}
	}
	if d.entered() {
		return execve.Command(command)
	}
	hub, err := d.Dir.Hub().PID()
	if err != nil {
		return err
	}
	if hub == 0 {
		return errors.New("the sandbox has no network yet")
	}
	if os.Geteuid() == 0 {
		return d.enterAsRoot(hub, command)
	}
	// An ordinary user must first join the user namespace, which a program with threads cannot.
	ids := []string{strconv.Itoa(os.Geteuid()), strconv.Itoa(os.Getegid())}
	nsenter := []string{"nsenter", "--target", strconv.Itoa(hub), "--user", "--net", "--preserve-credentials", "--"}
	return execve.Command(append(nsenter, keeper.Command(d.Dir, enterRole, append(ids, command...)...)...))
}

// entered reports whether this process descends from an Exec in this sandbox.
func (d Driver) entered() bool {
	current, currentErr := os.Stat(resolvConf)
	ours, oursErr := os.Stat(configure.ExecResolvConf(d.Dir))
	return currentErr == nil && oursErr == nil && os.SameFile(current, ours)
}

func (d Driver) enterAsRoot(hub int, command []string) error {
	// Namespaces belong to a thread, and the command takes over those of the thread that starts it.
	runtime.LockOSThread()
	network, err := os.Open(fmt.Sprintf("/proc/%d/ns/net", hub))
	if err != nil {
		return err
	}
	if err := unix.Setns(int(network.Fd()), unix.CLONE_NEWNET); err != nil {
		return fmt.Errorf("joining the sandbox's network: %w", err)
	}
	if err := d.useClusterDNS(); err != nil {
		return err
	}
	return execve.Command(command)
}

// enterAsUser takes the caller's uid and gid, then the command. It runs as the namespace's root, which the caller is
// mapped to, and gives the command its own ids back through one more user namespace.
func (d Driver) enterAsUser(args []string) error {
	if len(args) < 3 {
		return errors.New("want a uid, a gid and a command")
	}
	runtime.LockOSThread()
	if err := d.useClusterDNS(); err != nil {
		return err
	}
	return execve.Command(append([]string{"unshare", "--map-user", args[0], "--map-group", args[1], "--"}, args[2:]...))
}

// useClusterDNS replaces resolv.conf in a new mount namespace, from which no mount spreads back to the host.
func (d Driver) useClusterDNS() error {
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return fmt.Errorf("creating a mount namespace: %w", err)
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return fmt.Errorf("detaching from the host's mounts: %w", err)
	}
	if err := unix.Mount(configure.ExecResolvConf(d.Dir), resolvConf, "", unix.MS_BIND, ""); err != nil {
		return fmt.Errorf("mounting over %s: %w", resolvConf, err)
	}
	return nil
}
