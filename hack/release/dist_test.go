package main

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/hack/distribution"
)

func TestADistIsWholeAndItsChecksumsHold(t *testing.T) {
	g := NewWithT(t)
	read := func(path string) string {
		content, err := os.ReadFile(path)
		g.Expect(err).NotTo(HaveOccurred())
		return string(content)
	}
	d := dist{
		Options: distribution.Options{Root: "../..", Registry: "localhost:5000/team", Version: "v0.1.7"}, dir: t.TempDir(), url: "https://example.com/files/",
		arches: []string{runtime.GOARCH}, platforms: []string{runtime.GOOS + "/" + runtime.GOARCH}, progress: io.Discard,
	}
	g.Expect(d.writeManifests()).To(Succeed())
	g.Expect(strings.Fields(read(d.path("images.txt")))).To(And(HaveLen(10), ContainElement("localhost:5000/team/nested-syncer:v0.1.7")))

	// Small programs stand in for the real ones, which take long to link and compress.
	checkout := fstest.MapFS{"go.mod": {Data: []byte("module example.com/small\n")}, "LICENSE": {}, "metadata.yaml": {Data: []byte(read("../../metadata.yaml"))}}
	for _, program := range append([]string{plugin}, distribution.Programs...) {
		checkout["cmd/"+program+"/main.go"] = &fstest.MapFile{Data: []byte("package main\nvar version string\nfunc main() { print(version) }\n")}
	}
	d.Root = t.TempDir()
	g.Expect(os.CopyFS(d.Root, checkout)).To(Succeed())
	g.Expect(d.pack(t.Context())).To(Succeed())

	images, err := layout.ImageIndexFromPath(d.path("images/nested-manager"))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(validate.Index(images)).To(Succeed())
	g.Expect(read(d.path("sbom.cdx.json"))).To(And(ContainSubstring(`"ref": "vn-agent"`), ContainSubstring("pkg:golang/stdlib@1.")))

	var krew struct {
		Spec struct {
			Platforms []struct{ URI, SHA256, Bin string }
		}
	}
	g.Expect(yaml.Unmarshal([]byte(read(d.path("krew-nested.yaml"))), &krew)).To(Succeed())
	entry, unpacked := krew.Spec.Platforms[0], t.TempDir()
	archive := strings.TrimPrefix(entry.URI, d.url)
	g.Expect(checksum(d.path(archive))).To(Equal(entry.SHA256))
	g.Expect(read(d.path(checksumsFile))).To(And(ContainSubstring(entry.SHA256+"  "+archive+"\n"), ContainSubstring("  nested-0.1.7.tgz\n")))
	g.Expect(exec.Command("tar", "-xzf", d.path(archive), "-C", unpacked).Run()).To(Succeed())
	g.Expect(exec.Command(filepath.Join(unpacked, entry.Bin)).CombinedOutput()).To(BeEquivalentTo("v0.1.7"))
}
