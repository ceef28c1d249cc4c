package registry

import (
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	. "github.com/onsi/gomega"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/hack/ociimage"
)

func put(g *WithT, store Store, tag string) ociimage.Image {
	content, err := random.Image(64, 2)
	g.Expect(err).NotTo(HaveOccurred())
	image := ociimage.Image{Image: content}
	image.Tag, err = name.NewTag(tag)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(store.Put(image)).To(Succeed())
	return image
}

func TestAnAdoptedImageOutlivesItsSourceAndCanBePulled(t *testing.T) {
	g := NewWithT(t)
	cache, store := Store(t.TempDir()), Store(t.TempDir())
	server := httptest.NewServer(store)
	defer server.Close()
	tag := strings.TrimPrefix(server.URL, "http://") + "/team/app:v1"
	image := put(g, cache, tag)
	want, err := image.Digest()
	g.Expect(err).NotTo(HaveOccurred())

	g.Expect(store.Adopt(cache, image.Tag)).To(Succeed())
	put(g, cache, tag)
	g.Expect(cache.Prune()).To(Succeed())
	g.Expect(store.Prune()).To(Succeed())

	g.Expect(cache.blob(want)).NotTo(BeAnExistingFile())
	g.Expect(filepath.Glob(filepath.Join(string(cache), "blobs", "*", "*"))).To(HaveLen(4))
	pulled, err := remote.Image(image.Tag)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(validate.Image(pulled)).To(Succeed())
	g.Expect(pulled.Digest()).To(Equal(want))
}

func TestRequests(t *testing.T) {
	g := NewWithT(t)
	store := Store(t.TempDir())
	digest, err := put(g, store, "busybox:1.37").Digest()
	g.Expect(err).NotTo(HaveOccurred())

	for request, want := range map[string]int{
		"HEAD /v2/library/busybox/manifests/1.37?ns=docker.io":                   http.StatusOK,
		"GET /v2/library/busybox/manifests/" + digest.String() + "?ns=docker.io": http.StatusOK,
		"GET /v2/library/busybox/manifests/1.37?ns=quay.io":                      http.StatusNotFound,
		"GET /v2/library/busybox/manifests/latest?ns=docker.io":                  http.StatusNotFound,
		"GET /v2/library/busybox/blobs/sha256:" + strings.Repeat("0", 64):        http.StatusNotFound,
		"GET /v2/library/busybox/blobs/sha256:..":                                http.StatusNotFound,
		"GET /v2/_catalog": http.StatusNotFound,
		"PUT /v2/library/busybox/manifests/1.37?ns=docker.io": http.StatusMethodNotAllowed,
	} {
		method, url, _ := strings.Cut(request, " ")
		response := httptest.NewRecorder()
		store.ServeHTTP(response, httptest.NewRequest(method, url, nil))
		g.Expect(response.Code).To(Equal(want), request)
	}
}
