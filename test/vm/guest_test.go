//go:build e2e && linux

package vm

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/debian"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/parts"
)

// The guest's network is one set aside for documentation. As it is not private, it stands for the internet too.
const (
	subnet        = "198.51.100.0/24"
	hostIP, podIP = "198.51.100.15", "198.51.100.16"
	resolver      = "198.51.100.53"

	webHost, metadataHost        = "198.51.100.100", "198.51.100.101"
	nodeAddress, registryAddress = "198.51.100.102:8443", "198.51.100.103:443"
)

// buildGuest returns the directory that guest.sh has filled.
func buildGuest(t *testing.T, cache parts.Cache) string {
	g := NewWithT(t)
	g.Expect(runtime.GOARCH).To(Equal("amd64"), "the guest is of this machine's architecture, and QEMU's settings are for one")
	g.Expect(debian.Ensure(t.Context(), os.Stderr,
		debian.Package{Name: "qemu-system-x86", File: "qemu-system-x86_64"}, debian.Package{Name: "netcat-openbsd", File: "nc"},
		debian.Package{Name: "mmdebstrap", File: "mmdebstrap"}, debian.Package{Name: "fakeroot", File: "fakeroot"},
		debian.Package{Name: "e2fsprogs", File: "mke2fs"},
	)).To(Succeed())
	script, err := os.ReadFile("guest.sh")
	g.Expect(err).NotTo(HaveOccurred())
	dir, err := cache.Entry(t.Context(), fmt.Sprintf("guest-%.6x", sha256.Sum256(script)), func(dir string) error {
		t.Log("Building the guest (once; a few minutes)")
		cmd := exec.CommandContext(t.Context(), "./guest.sh", dir)
		cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), "PATH="+debian.SystemPath), os.Stderr, os.Stderr
		return cmd.Run()
	})
	g.Expect(err).NotTo(HaveOccurred())
	return dir
}

// boot runs the guest until the test ends. It can reach the given listeners, under those addresses, and nothing else.
func boot(t *testing.T, guest, console string, reach map[string]net.Listener) {
	network := "user,id=net,restrict=on,ipv6=off,net=" + subnet + ",dhcpstart=" + hostIP
	for _, address := range slices.Sorted(maps.Keys(reach)) {
		network += fmt.Sprintf(",guestfwd=tcp:%s-cmd:nc -N 127.0.0.1 %d", address, reach[address].Addr().(*net.TCPAddr).Port)
	}
	kernelArgs := []string{
		"root=/dev/vda", "rw", "console=ttyS0", "quiet", "mitigations=off", "systemd.journald.forward_to_console=1",
		"systemd.log_level=notice", "systemd.mask=apparmor.service", "systemd.mask=e2scrub_reap.service",
		"systemd.default_timeout_start_sec=900", "ds=nocloud-net;s=http://" + webHost + "/seed/",
		"systemd.setenv=AWS_EC2_METADATA_SERVICE_ENDPOINT=http://" + metadataHost,
	}
	cmd := exec.CommandContext(t.Context(), "qemu-system-x86_64",
		"-accel", "tcg", "-cpu", "Nehalem", "-smp", "1", "-m", "1024", "-nodefaults", "-display", "none", "-no-reboot",
		"-serial", "file:"+console, "-device", "virtio-rng-pci", "-netdev", network, "-device", "virtio-net-pci,netdev=net,romfile=",
		"-drive", "if=virtio,format=raw,snapshot=on,file="+filepath.Join(guest, "root.ext4"),
		"-kernel", filepath.Join(guest, "vmlinuz"), "-initrd", filepath.Join(guest, "initrd.img"), "-append", strings.Join(kernelArgs, " "))
	cmd.Stderr, cmd.SysProcAttr = os.Stderr, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	NewWithT(t).Expect(cmd.Start()).To(Succeed())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		err := cmd.Wait()
		if t.Context().Err() == nil {
			t.Errorf("QEMU ended: %v", err)
		}
	}()
	t.Cleanup(func() { <-ended })
}
