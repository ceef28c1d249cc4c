package ociimage_test

import (
	"archive/tar"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/types"
	. "github.com/onsi/gomega"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/hack/ociimage"
)

func TestDigestDependsOnContentAlone(t *testing.T) {
	g := NewWithT(t)
	digest := func(content string, mode os.FileMode, changed time.Time) v1.Hash {
		source := filepath.Join(t.TempDir(), "program")
		g.Expect(os.WriteFile(source, []byte(content), mode)).To(Succeed())
		g.Expect(os.Chtimes(source, changed, changed)).To(Succeed())
		image, err := ociimage.Spec{Name: "a:1", Layers: []ociimage.Layer{ociimage.Base(), {"/a": ociimage.Program(source)}}}.Build()
		g.Expect(err).NotTo(HaveOccurred())
		digest, err := image.Digest()
		g.Expect(err).NotTo(HaveOccurred())
		return digest
	}
	first := digest("one", 0o700, time.Unix(1, 0))
	g.Expect(digest("one", 0o644, time.Unix(2, 0))).To(Equal(first))
	g.Expect(digest("two", 0o700, time.Unix(1, 0))).NotTo(Equal(first))
}

func TestFilesAndParentsAreOpenToEveryUser(t *testing.T) {
	g := NewWithT(t)
	source := filepath.Join(t.TempDir(), "program")
	g.Expect(os.WriteFile(source, []byte("code"), 0o600)).To(Succeed())
	layer := ociimage.Layer{"/usr/bin/a": ociimage.Program(source), "/tmp": ociimage.Dir(0o1777), "/tmp/b": ociimage.Data(nil)}
	image, err := ociimage.Spec{Name: "a:1", Layers: []ociimage.Layer{layer}, Compress: true}.Build()
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(image.Manifest()).To(HaveField("Layers", ConsistOf(HaveField("MediaType", types.OCILayer))))

	modes := map[string]int64{}
	for archive := tar.NewReader(mutate.Extract(image)); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		g.Expect(err).NotTo(HaveOccurred())
		modes[header.Name] = header.Mode
	}
	g.Expect(modes).To(Equal(map[string]int64{"usr": 0o755, "usr/bin": 0o755, "usr/bin/a": 0o755, "tmp": 0o1777, "tmp/b": 0o644}))
}

func TestBadSpecs(t *testing.T) {
	for problem, spec := range map[string]ociimage.Spec{
		"Not A Name":          {Name: "Not A Name"},
		"clean absolute path": {Name: "a:1", Layers: []ociimage.Layer{{"bin/a": ociimage.Data(nil)}}},
		"no such file":        {Name: "a:1", Layers: []ociimage.Layer{{"/a": ociimage.Program("/no/such/program")}}},
	} {
		t.Run(problem, func(t *testing.T) {
			NewWithT(t).Expect(spec.Build()).Error().To(MatchError(ContainSubstring(problem)))
		})
	}
}
