package distribution

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"sigs.k8s.io/kustomize/api/resource"
	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"
)

// WriteChart writes the Helm chart as the directory dir. Its objects are those of the control plane provider, as plain
// files, and the templates of config/chart put the values into them.
func WriteChart(dir string, o Options) error {
	if err := o.Validate(); err != nil {
		return err
	}
	objects, err := render(filepath.Join(o.Root, "config", "control-plane"))
	if err != nil {
		return err
	}
	if err := errors.Join(
		os.RemoveAll(dir), os.CopyFS(dir, os.DirFS(filepath.Join(o.Root, "config", "chart"))),
		os.CopyFS(filepath.Join(dir, "monitoring"), os.DirFS(filepath.Join(o.Root, "deploy", "monitoring"))),
		os.Mkdir(filepath.Join(dir, "objects"), 0o755), os.Mkdir(filepath.Join(dir, "definitions"), 0o755),
	); err != nil {
		return err
	}
	for _, object := range objects.Resources() {
		if err := writeObject(dir, object); err != nil {
			return err
		}
	}
	return os.WriteFile(filepath.Join(dir, "Chart.yaml"), fmt.Appendf(nil, chartFile, o.Tag()[1:], o.Tag(), o.registry()), 0o644)
}

const chartFile = `apiVersion: v2
name: nested
description: A Kubernetes cluster for each team, inside one super cluster
version: %q
appVersion: %q
kubeVersion: ">=1.33.0-0"
annotations:
  registry: %q
`

func writeObject(dir string, object *resource.Resource) error {
	folder := "objects"
	switch object.GetKind() {
	case "Namespace":
		return nil
	case "CustomResourceDefinition":
		// Helm never upgrades what is in crds/. And deleting one of these would delete every tenant.
		folder = "definitions"
		if err := object.PipeE(kyaml.SetAnnotation("helm.sh/resource-policy", "keep")); err != nil {
			return err
		}
	}
	text, err := object.AsYAML()
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, folder, strings.ToLower(object.GetKind())+"_"+object.GetName()+".yaml"), text, 0o644)
}
