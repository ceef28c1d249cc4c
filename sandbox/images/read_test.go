package images

import (
	"archive/tar"
	"compress/gzip"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	. "github.com/onsi/gomega"
)

func TestReadEverySource(t *testing.T) {
	g := NewWithT(t)
	// Neither the user's Docker engine nor their credentials take part.
	t.Setenv("PATH", t.TempDir())
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	tag, err := name.NewTag(strings.TrimPrefix(server.URL, "http://") + "/app:v1")
	g.Expect(err).NotTo(HaveOccurred())
	image, err := random.Image(64, 1)
	g.Expect(err).NotTo(HaveOccurred())
	foreign, err := random.Image(64, 1)
	g.Expect(err).NotTo(HaveOccurred())
	want, err := image.ConfigName()
	g.Expect(err).NotTo(HaveOccurred())
	index := mutate.AppendManifests(empty.Index,
		mutate.IndexAddendum{Add: foreign, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: "other"}}},
		mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &platform}},
	)

	dir := t.TempDir()
	docker, oci, ociArchive := filepath.Join(dir, "docker.tar"), filepath.Join(dir, "oci"), filepath.Join(dir, "oci.tgz")
	g.Expect(remote.WriteIndex(tag, index)).To(Succeed())
	g.Expect(tarball.WriteToFile(docker, tag, image)).To(Succeed())
	path, err := layout.Write(oci, empty.Index)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(path.AppendIndex(index, layout.WithAnnotations(map[string]string{"org.opencontainers.image.ref.name": tag.String()}))).To(Succeed())
	pack(g, oci, ociArchive)

	for _, source := range []string{tag.String(), docker, oci, ociArchive} {
		found, err := Read(t.Context(), source, t.TempDir())
		g.Expect(found, err).To(HaveLen(1), source)
		g.Expect(found[0].Tag.Name()).To(Equal(tag.Name()), source)
		g.Expect(found[0].ConfigName()).To(Equal(want), source)
	}
}

func pack(g *WithT, dir, path string) {
	file, err := os.Create(path)
	g.Expect(err).NotTo(HaveOccurred())
	compressed := gzip.NewWriter(file)
	archive := tar.NewWriter(compressed)
	g.Expect(archive.AddFS(os.DirFS(dir))).To(Succeed())
	for _, w := range []io.Closer{archive, compressed, file} {
		g.Expect(w.Close()).To(Succeed())
	}
}

func TestReadRefuses(t *testing.T) {
	g := NewWithT(t)
	dir := t.TempDir()
	text, unnamed := filepath.Join(dir, "notes.txt"), filepath.Join(dir, "unnamed")
	g.Expect(os.WriteFile(text, []byte("no image"), 0o644)).To(Succeed())
	path, err := layout.Write(unnamed, empty.Index)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(path.AppendImage(empty.Image)).To(Succeed())

	for source, problem := range map[string]string{
		"mistyped.tar":                          "no such file",
		text:                                    "neither a Docker archive nor",
		unnamed:                                 "no named image",
		"Not A Name":                            "neither a file nor an image name",
		"app@sha256:" + strings.Repeat("0", 64): "neither a file nor an image name",
	} {
		g.Expect(Read(t.Context(), source, t.TempDir())).Error().To(MatchError(ContainSubstring(problem)), source)
	}
}
