package images

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/hack/ociimage"
)

var platform = v1.Platform{OS: "linux", Architecture: runtime.GOARCH}

// Read returns the images that a user means by source: an archive or layout on disk, else the image of that name in the
// local Docker engine, else the one in its registry. They are readable for as long as the directory scratch is left.
func Read(ctx context.Context, source, scratch string) ([]ociimage.Image, error) {
	if isPath(source) {
		images, err := readPath(source, scratch)
		if err != nil {
			return nil, fmt.Errorf("reading %s: %w", source, err)
		}
		return images, nil
	}
	tag, err := name.NewTag(source)
	if err != nil || strings.Contains(source, "@") {
		return nil, fmt.Errorf("%q is neither a file nor an image name of the form [REGISTRY/]NAME[:TAG]", source)
	}
	saved := filepath.Join(scratch, "saved.tar")
	if exec.CommandContext(ctx, "docker", "save", "--output", saved, "--", tag.Name()).Run() == nil {
		return readPath(saved, scratch)
	}
	image, err := remote.Image(tag,
		remote.WithContext(ctx), remote.WithPlatform(platform), remote.WithAuthFromKeychain(authn.DefaultKeychain))
	if err != nil {
		return nil, fmt.Errorf("%s is not in a local Docker engine, and pulling it failed: %w", source, err)
	}
	return []ociimage.Image{{Image: image, Tag: tag}}, nil
}

// isPath also holds for what only looks like a path, so that a mistyped one is not sent to a registry.
func isPath(source string) bool {
	for _, suffix := range []string{".tar", ".tgz", ".tar.gz"} {
		if strings.HasSuffix(source, suffix) {
			return true
		}
	}
	if strings.HasPrefix(source, "/") || strings.HasPrefix(source, ".") {
		return true
	}
	info, err := os.Stat(source)
	return err == nil && (!info.IsDir() || isLayout(source))
}
