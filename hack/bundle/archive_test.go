package main

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

func TestTheArchiveDependsOnlyOnNamesAndContent(t *testing.T) {
	g := NewWithT(t)
	program := func(name string, mode os.FileMode, age time.Duration) string {
		path := filepath.Join(t.TempDir(), name)
		g.Expect(os.WriteFile(path, []byte(name), mode)).To(Succeed())
		g.Expect(os.Chtimes(path, time.Time{}, time.Now().Add(-age))).To(Succeed())
		return path
	}
	path := filepath.Join(t.TempDir(), "dist", "b.tar.gz")
	sum, err := write(path, []string{program("b", 0o600, 0), program("a", 0o600, 0)})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(write(path, []string{program("a", 0o755, time.Hour), program("b", 0o755, time.Hour)})).To(Equal(sum))

	content, err := os.ReadFile(path)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(os.ReadFile(path + ".sha256")).To(BeEquivalentTo(fmt.Sprintf("%x  b.tar.gz\n", sha256.Sum256(content))))
	g.Expect(exec.CommandContext(t.Context(), "tar", "-tzf", path).Output()).To(BeEquivalentTo("bin/a\nbin/b\n"))
}
