package install

import (
	"context"
	"embed"
	"fmt"
	"os"
	"path/filepath"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/parts"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/state"
)

const (
	coreComponents  = "core-components.yaml"
	metadata        = "metadata.yaml"
	certManagerCRDs = "cert-manager-crds.yaml"
)

//go:embed overlay
var overlay embed.FS

// coreFiles returns a directory with the release files of Cluster API core, made from its module, and the cert-manager
// CRDs that they need.
func coreFiles(ctx context.Context, cache parts.Cache) (string, error) {
	digest, err := digestFiles(overlay)
	if err != nil {
		return "", err
	}
	name := fmt.Sprintf("cluster-api-files-%s-%s-%.12s", parts.ClusterAPICore.Version, parts.CertManager.Version, digest)
	return cache.Entry(ctx, name, func(dir string) error {
		source, err := cache.Source(ctx, parts.ClusterAPICore, "sigs.k8s.io/cluster-api")
		if err != nil {
			return err
		}
		if err := renderCore(source, dir); err != nil {
			return fmt.Errorf("rendering Cluster API's manifests: %w", err)
		}
		if err := state.Copy(filepath.Join(dir, metadata), filepath.Join(source, metadata), 0o644); err != nil {
			return err
		}
		return writeCertManagerCRDs(ctx, cache, dir)
	})
}

func renderCore(source, dir string) error {
	work := filepath.Join(dir, "overlay")
	if err := os.CopyFS(dir, overlay); err != nil {
		return err
	}
	if err := os.CopyFS(filepath.Join(work, "upstream"), os.DirFS(filepath.Join(source, "core", "config"))); err != nil {
		return err
	}
	resources, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(filesys.MakeFsOnDisk(), work)
	if err != nil {
		return err
	}
	components, err := resources.AsYaml()
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, coreComponents), components, 0o644); err != nil {
		return err
	}
	return os.RemoveAll(work)
}

// writeCertManagerCRDs takes the two kinds by which clusterctl decides that cert-manager is there.
func writeCertManagerCRDs(ctx context.Context, cache parts.Cache, dir string) error {
	source, err := cache.Source(ctx, parts.CertManager, "github.com/cert-manager/cert-manager")
	if err != nil {
		return err
	}
	var all []byte
	for _, kind := range []string{"issuers", "certificates"} {
		crd, err := os.ReadFile(filepath.Join(source, "deploy", "crds", "cert-manager.io_"+kind+".yaml"))
		if err != nil {
			return err
		}
		all = append(append(all, "\n---\n"...), crd...)
	}
	return os.WriteFile(filepath.Join(dir, certManagerCRDs), all, 0o644)
}
