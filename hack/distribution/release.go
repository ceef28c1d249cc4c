// Package distribution makes what a user installs: a clusterctl repository, a Helm chart and the images that they name.
package distribution

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/go-containerregistry/pkg/name"
	"k8s.io/apimachinery/pkg/util/version"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	"sigs.k8s.io/yaml"
)

const (
	defaultRegistry = "ghcr.io/clusterapiprovidernested"
	defaultVersion  = "v0.1.0"
	metadataFile    = "metadata.yaml"
)

// Programs are the folders under cmd/ that ship as images.
var Programs = []string{"manager", "syncer", "vn-agent", "cell-node"}

// Options describe a release.
type Options struct {
	// Root is the checkout. Empty means the working directory.
	Root string
	// Registry is what comes before an image's own name. Empty means ghcr.io/clusterapiprovidernested.
	Registry string
	// Version is the provider's version and the images' tag. Empty means v0.1.0.
	Version string
}

// Image returns the full name of a program's image.
func (o Options) Image(program string) string {
	return o.registry() + "/nested-" + program + ":" + o.Tag()
}

func (o Options) registry() string {
	return cmp.Or(o.Registry, defaultRegistry)
}

// Tag returns the version, or its default.
func (o Options) Tag() string {
	return cmp.Or(o.Version, defaultVersion)
}

// Validate reports a version that clusterctl would refuse, or a registry that makes no image name.
func (o Options) Validate() error {
	v, err := version.ParseSemantic(o.Tag())
	if err != nil || o.Tag()[0] != 'v' {
		return fmt.Errorf("version %q is not of the form vMAJOR.MINOR.PATCH", o.Tag())
	}
	if _, err := name.NewTag(o.Image(Programs[0])); err != nil {
		return fmt.Errorf("registry and version make no image name: %w", err)
	}
	raw, err := os.ReadFile(filepath.Join(o.Root, metadataFile))
	if err != nil {
		return err
	}
	var metadata clusterctlv1.Metadata
	if err := yaml.UnmarshalStrict(raw, &metadata); err != nil {
		return fmt.Errorf("%s: %w", metadataFile, err)
	}
	if !slices.ContainsFunc(metadata.ReleaseSeries, func(s clusterctlv1.ReleaseSeries) bool {
		return uint(s.Major) == v.Major() && uint(s.Minor) == v.Minor()
	}) {
		return fmt.Errorf("version %s belongs to no release series in %s", o.Tag(), metadataFile)
	}
	return nil
}
