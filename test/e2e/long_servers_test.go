//go:build e2e && long

package e2e

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/certs"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/parts"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/topology"
)

// hub is where the tests run, and where pods reach the servers that they start.
var hub = topology.Hub.String()

// serve runs a server until the test ends, and returns when it listens on the hub's port. It also returns how to stop it.
func serve(t *testing.T, port, program string, args ...string) func() {
	t.Helper()
	g, dir := NewWithT(t), t.TempDir()
	log, err := os.Create(filepath.Join(dir, "log"))
	g.Expect(err).NotTo(HaveOccurred())
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, log, log
	g.Expect(cmd.Start()).To(Succeed())
	stop := func() { _, _ = cmd.Process.Kill(), cmd.Wait() }
	t.Cleanup(func() {
		stop()
		text, _ := os.ReadFile(log.Name())
		if t.Failed() {
			t.Logf("The end of %s's log:\n%s", program, text[max(0, len(text)-2000):])
		}
		_ = log.Close()
	})
	g.Eventually(func() error {
		conn, err := net.Dial("tcp", net.JoinHostPort(hub, port))
		if err != nil {
			return err
		}
		return conn.Close()
	}).Should(Succeed())
	return stop
}

func partsCache(g *WithT) parts.Cache {
	cache, err := parts.OpenHere(os.Stderr)
	g.Expect(err).NotTo(HaveOccurred())
	return cache
}

func program(t *testing.T, part parts.Part) string {
	g := NewWithT(t)
	path, err := partsCache(g).Program(t.Context(), part, part.Name)
	g.Expect(err).NotTo(HaveOccurred())
	return path
}

func saved(t *testing.T, content []byte) string {
	path := filepath.Join(t.TempDir(), "file")
	NewWithT(t).Expect(os.WriteFile(path, content, 0o600)).To(Succeed())
	return path
}

// hubCertificate returns a new CA, and the files of a server's certificate and key.
func hubCertificate(t *testing.T) (ca *certs.Authority, cert, key string) {
	g := NewWithT(t)
	ca, err := certs.NewAuthority("hub")
	g.Expect(err).NotTo(HaveOccurred())
	pair, err := ca.Issue(certs.Subject{Name: "hub", Hosts: []string{hub}})
	g.Expect(err).NotTo(HaveOccurred())
	// SeaweedFS wants them in one folder.
	cert = saved(t, pair.Cert)
	g.Expect(os.WriteFile(cert+".key", pair.Key, 0o600)).To(Succeed())
	return ca, cert, cert + ".key"
}
