// Package installed gives tests an API server that holds the provider's release files and Cluster API's Cluster kind.
// No program of either runs.
package installed

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	capiyaml "sigs.k8s.io/cluster-api/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/hack/distribution"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/apiserver"
)

// Namespace is where the provider is installed.
const Namespace = "nested-system"

// Provider is the API server with the provider's objects in it.
type Provider struct {
	*apiserver.Server
	// Admin may do anything, reads no cache and knows the provider's kinds.
	Admin client.Client
}

// Start starts the server and installs control-plane-components.yaml.
func Start() (*Provider, error) { return start(defaultServiceRange) }

const defaultServiceRange = "10.0.0.0/24"

func start(serviceRange string) (*Provider, error) {
	crds, err := crdPaths()
	if err != nil {
		return nil, err
	}
	server, err := apiserver.StartWith(apiserver.Options{
		CRDDirs: crds,
		Flags: map[string]string{
			"service-cluster-ip-range": serviceRange,
			// The strictest that clusters are about RBAC.
			"enable-admission-plugins": "OwnerReferencesPermissionEnforcement",
			// No controller would lift its finalizer.
			"disable-admission-plugins": "ServiceAccount,StorageObjectInUseProtection",
		},
	})
	if err != nil {
		return nil, err
	}
	p := &Provider{Server: server}
	if err := p.install(context.Background()); err != nil {
		return nil, errors.Join(err, server.Stop())
	}
	return p, nil
}

// On installs the provider in a server that the caller runs and stops.
func On(ctx context.Context, admin *rest.Config) (*Provider, error) {
	crds, err := crdPaths()
	if err == nil {
		_, err = envtest.InstallCRDs(admin, envtest.CRDInstallOptions{Paths: crds, ErrorIfPathMissing: true, MaxTime: time.Minute})
	}
	if err != nil {
		return nil, err
	}
	p := &Provider{Server: &apiserver.Server{Config: admin}}
	return p, p.install(ctx)
}

func crdPaths() ([]string, error) {
	core, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "sigs.k8s.io/cluster-api").Output()
	if err != nil {
		return nil, fmt.Errorf("finding the cluster-api module: %w", err)
	}
	return []string{
		filepath.Join(apiserver.RepoRoot(), "config/crd/bases"),
		filepath.Join(strings.TrimSpace(string(core)), "core/config/crd/bases/cluster.x-k8s.io_clusters.yaml"),
	}, nil
}

// As returns a connection with the shipped rights of a program, such as "manager".
func (p *Provider) As(program string) *rest.Config {
	config := rest.CopyConfig(p.Config)
	config.Impersonate.UserName = "system:serviceaccount:" + Namespace + ":nested-" + program
	return config
}

func (p *Provider) install(ctx context.Context) error {
	scheme := runtime.NewScheme()
	kinds := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, clusterv1.AddToScheme, infrav1.AddToScheme, controlplanev1.AddToScheme)
	err := kinds.AddToScheme(scheme)
	if err != nil {
		return err
	}
	if p.Admin, err = client.New(p.Config, client.Options{Scheme: scheme, FieldValidation: "Strict"}); err != nil {
		return err
	}
	components, err := components()
	if err != nil {
		return err
	}
	objects, err := capiyaml.ToUnstructured(components)
	if err != nil {
		return err
	}
	for i := range objects {
		if err := p.Admin.Create(ctx, &objects[i]); client.IgnoreAlreadyExists(err) != nil {
			return fmt.Errorf("creating %s %s: %w", objects[i].GetKind(), objects[i].GetName(), err)
		}
	}
	return nil
}

func components() ([]byte, error) {
	dir, err := os.MkdirTemp("", "nested-release-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if err := distribution.WriteRepository(dir, distribution.Options{Root: apiserver.RepoRoot()}); err != nil {
		return nil, err
	}
	files, err := filepath.Glob(filepath.Join(dir, "control-plane-nested/*/control-plane-components.yaml"))
	if err != nil || len(files) != 1 {
		return nil, errors.Join(fmt.Errorf("found %d components files", len(files)), err)
	}
	return os.ReadFile(files[0])
}
