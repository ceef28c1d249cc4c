package rig

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// Isolate has a command start with a network and mounts of its own, and end with its parent.
func Isolate(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNET | unix.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
		Pdeathsig:   unix.SIGKILL,
	}
	return nil
}

// Enter makes every address of a rig local, and gives the webhook its name. The process must have come from Isolate.
func Enter(scratch string) error {
	links, err := netlink.LinkList()
	if err != nil {
		return err
	}
	if links[0].Attrs().Flags&unix.IFF_UP != 0 {
		return errors.New("this network is in use, so it is not the benchmark's own")
	}
	address, err := netlink.ParseAddr(superIP + "/8")
	if err != nil {
		return err
	}
	hosts := filepath.Join(scratch, "hosts")
	return errors.Join(
		netlink.LinkSetUp(links[0]), netlink.AddrAdd(links[0], address),
		os.WriteFile(hosts, []byte("127.0.0.1 localhost\n"+webhookIP+" "+webhookHost+"\n"), 0o600),
		unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""), unix.Mount(hosts, "/etc/hosts", "", unix.MS_BIND, ""),
	)
}

// child gives a program a session, as a container has: a kernel with autogroups shares the CPU among those.
func child() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true, Pdeathsig: unix.SIGKILL} }
