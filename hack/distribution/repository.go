package distribution

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	"sigs.k8s.io/kustomize/api/filters/imagetag"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"
	"sigs.k8s.io/yaml"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

const providerName = "nested"

// RegistryVariable is the variable of clusterctl that has every image come from one registry.
const RegistryVariable = "NESTED_REGISTRY"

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
		components, err := p.write(filepath.Join(dir, p.prefix+"-"+providerName, o.Tag()), o)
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
	objects, err := render(filepath.Join(o.Root, "config", p.prefix))
	if err == nil {
		err = substitutable(objects, o)
	}
	if err != nil {
		return "", err
	}
	components, err := objects.AsYaml()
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

// render builds a kustomization.
func render(dir string) (resmap.ResMap, error) {
	options := krusty.MakeDefaultOptions()
	options.Reorder = krusty.ReorderOptionLegacy // Namespaces, CRDs and RBAC before the pods that need them.
	return krusty.MakeKustomizer(options).Run(filesys.MakeFsOnDisk(), dir)
}

// substitutable gives each program its image, and lets one of clusterctl's variables move all images.
func substitutable(objects resmap.ResMap, o Options) error {
	variable := func(fallback string) string { return "${" + RegistryVariable + ":=" + fallback + "}" }
	for _, program := range Programs {
		image := types.Image{Name: "nested-" + program, NewName: variable(o.registry()) + "/nested-" + program, NewTag: o.Tag()}
		if err := objects.ApplyFilter(imagetag.LegacyFilter{ImageTag: image}); err != nil {
			return err
		}
	}
	for _, object := range objects.Resources() {
		if object.GetKind() != "Deployment" {
			continue
		}
		args := kyaml.Lookup("spec", "template", "spec", "containers", "[name=manager]", "args")
		if err := object.PipeE(args, kyaml.Append(kyaml.NewStringRNode("--image-registry="+variable(names.Registry)).YNode())); err != nil {
			return err
		}
	}
	return nil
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
