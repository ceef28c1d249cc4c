package main

import (
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
)

func TestOnlyCgroupSettingsAreDropped(t *testing.T) {
	g := NewWithT(t)
	path := filepath.Join(t.TempDir(), "config.json")
	config := `{"linux":{"cgroupsPath":"/a","resources":{"cpu":{}},"seccomp":{"value":18446744073709551615}},"unknown":true}`
	g.Expect(os.WriteFile(path, []byte(config), 0o600)).To(Succeed())

	g.Expect(dropCgroups(path)).To(Succeed())

	g.Expect(os.ReadFile(path)).To(BeEquivalentTo(`{"linux":{"seccomp":{"value":18446744073709551615}},"unknown":true}`))
}
