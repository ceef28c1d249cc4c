package gpu

import (
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
)

const twoGPUs = `{"kind": "nvidia.com/gpu", "devices": [{"name": "1"}, {"name": "0"}, {"name": "GPU-5f"}, {"name": "all"}]}`

func TestEachGPUIsFoundOnce(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	t.Setenv("PATH", dir)
	for name, content := range map[string]string{
		"a.json": twoGPUs, "b.yaml": twoGPUs, "broken.yaml": "{", "other.yaml": "{kind: example.com/nic, devices: [{name: '7'}]}",
	} {
		g.Expect(os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644)).To(Succeed())
	}
	dirs := []string{filepath.Join(dir, "absent"), dir}
	g.Expect(Find(t.Context(), dirs, 1)).To(Equal([]string{"0", "1"}))
	g.Expect(Find(t.Context(), dirs, 3)).Error().To(MatchError(ContainSubstring("no CDI spec of 3 GPUs")))
}

func TestTheToolkitWritesAMissingSpec(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	t.Setenv("PATH", dir)
	toolkit := "#!/bin/sh\necho '" + twoGPUs + `' >"${3#--output=}"`
	g.Expect(os.WriteFile(filepath.Join(dir, "nvidia-ctk"), []byte(toolkit), 0o755)).To(Succeed())
	g.Expect(Find(t.Context(), []string{dir}, 2)).To(HaveLen(2))
	g.Expect(Find(t.Context(), []string{dir}, 3)).Error().To(MatchError(ContainSubstring("found 2")))
}
