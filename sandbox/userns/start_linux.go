package userns

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/debian"
)

var (
	newuidmap = debian.Package{Name: "uidmap", File: "newuidmap"}
	newgidmap = debian.Package{Name: "uidmap", File: "newgidmap"}
)

// A program that starts before its ids are mapped has no capabilities, so a shell waits and then starts it.
const awaitIDs = `read -r mapped <&3 && exec "$@" 3<&-`

// Packages returns what the host must have for Start.
func Packages() []debian.Package {
	if os.Geteuid() == 0 {
		return nil
	}
	return []debian.Package{newuidmap}
}

// Start starts cmd as root of a new user namespace, and in the other new namespaces that the clone flags name.
func (m Mapping) Start(cmd *exec.Cmd, flags uintptr) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWUSER | flags}
	if os.Geteuid() == 0 {
		cmd.SysProcAttr.UidMappings, cmd.SysProcAttr.GidMappings = idMaps(m.Users), idMaps(m.Groups)
		cmd.SysProcAttr.GidMappingsEnableSetgroups = true
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: 0, Gid: 0}
		return start(cmd)
	}

	waiting, mapped, err := os.Pipe()
	if err != nil {
		return err
	}
	defer func() { _ = errors.Join(waiting.Close(), mapped.Close()) }()
	cmd.Path, cmd.Args = "/bin/sh", append([]string{"sh", "-c", awaitIDs, "sh", cmd.Path}, cmd.Args[1:]...)
	cmd.ExtraFiles = []*os.File{waiting}
	if err := start(cmd); err != nil {
		return err
	}
	err = errors.Join(mapIDs(newuidmap, cmd.Process.Pid, m.Users), mapIDs(newgidmap, cmd.Process.Pid, m.Groups))
	if err == nil {
		_, err = mapped.WriteString("\n")
	}
	if err != nil {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
	return err
}

func start(cmd *exec.Cmd) error {
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("creating a user namespace (does this system allow them?): %w", err)
	}
	return nil
}

func idMaps(ranges []Range) []syscall.SysProcIDMap {
	var maps []syscall.SysProcIDMap
	for _, r := range ranges {
		maps = append(maps, syscall.SysProcIDMap{ContainerID: r.Inside, HostID: r.Outside, Size: r.Count})
	}
	return maps
}

func mapIDs(helper debian.Package, pid int, ranges []Range) error {
	args := []string{strconv.Itoa(pid)}
	for _, r := range ranges {
		args = append(args, strconv.Itoa(r.Inside), strconv.Itoa(r.Outside), strconv.Itoa(r.Count))
	}
	if out, err := exec.Command(helper.Path(), args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", helper.File, err, out)
	}
	return nil
}

// Confined returns an error unless the caller is the first process of a PID namespace, in a user namespace that does
// not map the host's root. Code that mounts, routes or runs a kubelet checks it first.
func Confined() error {
	if os.Getpid() != 1 {
		return errors.New("this runs only as the first process of a sandbox's unprivileged namespaces")
	}
	return Unprivileged()
}

// Unprivileged is Confined for a process that is not the first.
func Unprivileged() error {
	content, err := os.ReadFile("/proc/self/uid_map")
	if err != nil {
		return err
	}
	for line := range strings.Lines(string(content)) {
		if fields := strings.Fields(line); len(fields) != 3 || fields[1] == "0" {
			return errors.New("this runs only in a sandbox's unprivileged namespaces")
		}
	}
	return nil
}
