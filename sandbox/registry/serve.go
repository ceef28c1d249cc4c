package registry

import (
	"cmp"
	"io"
	"net/http"
	"regexp"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

var pullPath = regexp.MustCompile(`^/v2/(.+)/(manifests|blobs)/([^/]+)$`)

// The registry PrivateHost has the images of Docker Hub, for whoever logs in as PrivateUser with PrivatePassword.
const (
	PrivateHost     = "private.sandbox.test"
	PrivateUser     = "sandbox"
	PrivatePassword = "sandbox"
)

// ServeHTTP serves the pull half of the OCI distribution API, as a mirror of every registry: containerd says which one
// it means in the ns parameter.
func (s Store) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		refuse(w, http.StatusMethodNotAllowed, "UNSUPPORTED")
		return
	}
	if r.URL.Path == "/v2/" {
		return
	}
	match := pullPath.FindStringSubmatch(r.URL.Path)
	if match == nil {
		refuse(w, http.StatusNotFound, "NAME_UNKNOWN")
		return
	}
	host := cmp.Or(r.URL.Query().Get("ns"), r.Host)
	if host == PrivateHost {
		if user, password, _ := r.BasicAuth(); user != PrivateUser || password != PrivatePassword {
			w.Header().Set("WWW-Authenticate", `Basic realm="sandbox"`)
			refuse(w, http.StatusUnauthorized, "UNAUTHORIZED")
			return
		}
		host = name.DefaultRegistry
	}
	repository, kind, reference := host+"/"+match[1], match[2], match[3]

	digest, err := s.resolve(repository, reference)
	if err != nil {
		refuse(w, http.StatusNotFound, "MANIFEST_UNKNOWN")
		return
	}
	mediaType := types.MediaType("application/octet-stream")
	if kind == "manifests" {
		manifest, err := s.manifest(digest)
		if err != nil {
			refuse(w, http.StatusNotFound, "MANIFEST_UNKNOWN")
			return
		}
		mediaType = cmp.Or(manifest.MediaType, types.OCIManifestSchema1)
	}
	w.Header().Set("Content-Type", string(mediaType))
	w.Header().Set("Docker-Content-Digest", digest.String())
	http.ServeFile(w, r, s.blob(digest))
}

func (s Store) resolve(repository, reference string) (v1.Hash, error) {
	if digest, err := v1.NewHash(reference); err == nil {
		return digest, nil
	}
	tag, err := name.NewTag(repository + ":" + reference)
	if err != nil {
		return v1.Hash{}, err
	}
	return readTag(s.tag(tag))
}

func refuse(w http.ResponseWriter, status int, code string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, `{"errors":[{"code":"`+code+`","message":"images come into the sandbox by its load command"}]}`)
}
