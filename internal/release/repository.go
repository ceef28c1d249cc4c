package release

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	"sigs.k8s.io/kustomize/api/filters/imagetag"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/yaml"
)

const providerName = "nested"

// provider is one of the two things that clusterctl can install under our name.
type provider struct {
	kind clusterctlv1.ProviderType
	// prefix names the folder in config/, and begins the names of the repository folder and the components file.
	prefix string
	// copies are patterns of files that ship as they are.
	copies []string
}

var providers = []provider{
	{clusterctlv1.ControlPlaneProviderType, "control-plane", []string{metadataFile}},
	{clusterctlv1.InfrastructureProviderType, "infrastructure", []string{metadataFile, "templates/*.yaml"}},
}

// configEntry is an item of the providers list in clusterctl's configuration.
type configEntry struct {
	Name string                    `json:"name"`
	Type clusterctlv1.ProviderType `json:"type"`
	URL  string                    `json:"url"`
}

// WriteRepository writes control-plane-nested/<version>/ and infrastructure-nested/<version>/ into dir, and a
// clusterctl.yaml that points at both by absolute path. Other versions in dir stay.
func WriteRepository(dir string, o Options) error {
	if err := o.Validate(); err != nil {
		return err
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	var entries []configEntry
	for _, p := range providers {
		components, err := p.write(filepath.Join(dir, p.prefix+"-"+providerName, o.version()), o)
		if err != nil {
			return fmt.Errorf("writing the %s provider: %w", p.prefix, err)
		}
		entries = append(entries, configEntry{Name: providerName, Type: p.kind, URL: components})
	}
	config, err := yaml.Marshal(map[string][]configEntry{"providers": entries})
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, "clusterctl.yaml"), config, 0o644)
}

// write fills one version's folder and returns the path of its components file.
func (p provider) write(dir string, o Options) (string, error) {
	components, err := render(filepath.Join(o.Root, "config", p.prefix), o)
	if err != nil {
		return "", err
	}
	if err := os.RemoveAll(dir); err != nil {
		return "", err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	for _, pattern := range p.copies {
		if err := copyFiles(dir, o.Root, pattern); err != nil {
			return "", err
		}
	}
	path := filepath.Join(dir, p.prefix+"-components.yaml")
	return path, os.WriteFile(path, components, 0o644)
}

// render builds a kustomization and gives each program's image its full name.
func render(dir string, o Options) ([]byte, error) {
	options := krusty.MakeDefaultOptions()
	options.Reorder = krusty.ReorderOptionLegacy // Namespaces, CRDs and RBAC before the pods that need them.
	objects, err := krusty.MakeKustomizer(options).Run(filesys.MakeFsOnDisk(), dir)
	if err != nil {
		return nil, err
	}
	for _, program := range Programs {
		image := types.Image{Name: "nested-" + program, NewName: o.repository(program), NewTag: o.version()}
		if err := objects.ApplyFilter(imagetag.LegacyFilter{ImageTag: image}); err != nil {
			return nil, err
		}
	}
	return objects.AsYaml()
}

func copyFiles(dir, root, pattern string) error {
	checkout := os.DirFS(filepath.Clean(root))
	paths, err := fs.Glob(checkout, pattern)
	if err != nil {
		return err
	}
	for _, path := range paths {
		content, err := fs.ReadFile(checkout, path)
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, filepath.Base(path)), content, 0o644); err != nil {
			return err
		}
	}
	return nil
}
