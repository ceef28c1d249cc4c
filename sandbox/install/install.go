// Package install puts Cluster API core and this checkout's provider into the sandbox, with the real clusterctl.
package install

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"golang.org/x/sync/errgroup"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/hack/distribution"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/hack/ociimage"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/images"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/kube"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/parts"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/state"
)

// Installer installs into one sandbox.
type Installer struct {
	Dir   state.Dir
	Cache parts.Cache
}

// Digests gives each image's digest by its name.
type Digests map[string]string

// Build compiles the provider and its kubectl plugin, and hands its images and Cluster API's to provide.
func (i Installer) Build(ctx context.Context, provide func([]ociimage.Image) error) (Digests, error) {
	core, err := images.Core(ctx, i.Cache)
	if err != nil {
		return nil, err
	}
	// The images read the programs from this directory.
	binDir, unlock, err := i.lockBinDir(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()

	ours, err := distribution.BuildImages(ctx, distribution.Options{Root: i.Cache.Root}, distribution.ImageOptions{BinDir: binDir})
	if err != nil {
		return nil, err
	}
	var group errgroup.Group
	group.Go(func() error { return i.compile(ctx, binDir, i.tool("kubectl-nested")) })
	group.Go(func() error { return provide(append([]ociimage.Image{core}, ours...)) })
	if err := group.Wait(); err != nil {
		return nil, err
	}
	digests := Digests{}
	for _, image := range ours {
		digest, err := image.Digest()
		if err != nil {
			return nil, err
		}
		digests[image.Tag.String()] = digest.String()
	}
	return digests, nil
}

// lockBinDir returns where the checkout's programs are built. No other sandbox of the checkout builds until unlock.
func (i Installer) lockBinDir(ctx context.Context) (dir string, unlock func(), err error) {
	name := fmt.Sprintf("checkout-%.6x", sha256.Sum256([]byte(i.Cache.Root)))
	unlock, err = i.Cache.Lock(ctx, name)
	return filepath.Join(i.Cache.Dir, name), unlock, err
}

// Install brings the cluster to the checkout's manifests and to the images that Build made. It does not wait for pods.
func (i Installer) Install(ctx context.Context, cluster *kube.Client, kubeconfig string, digests Digests) error {
	core, err := coreFiles(ctx, i.Cache)
	if err != nil {
		return err
	}
	if err := i.writeRepositories(core); err != nil {
		return err
	}
	manifests, err := digestFiles(os.DirFS(i.release()))
	if err != nil {
		return err
	}
	before, err := i.readRecord()
	if err != nil {
		return err
	}
	// Asked before clusterctl runs, as the Deployments that it creates start with the new images anyway.
	stale, err := staleDeployments(ctx, cluster, before.Images, digests)
	if err != nil {
		return err
	}
	installed, err := providersInstalled(ctx, cluster)
	if err != nil {
		return err
	}
	if !installed || before.Manifests != manifests {
		if err := i.clusterctlInit(ctx, cluster, kubeconfig, core); err != nil {
			return err
		}
	}
	if err := restart(ctx, cluster, stale); err != nil {
		return err
	}
	return i.writeRecord(record{Manifests: manifests, Images: digests})
}

func (i Installer) writeRepositories(core string) error {
	if err := os.RemoveAll(i.release()); err != nil {
		return err
	}
	if err := distribution.WriteRepository(i.release(), distribution.Options{Root: i.Cache.Root}); err != nil {
		return err
	}
	return i.writeConfig(filepath.Join(i.release(), "clusterctl.yaml"), filepath.Join(configHome(i.Dir), "cluster-api", "clusterctl.yaml"), core)
}

// StandIn lets a user's own clusterctl init do without its downloads. It rewrites the release's configuration file.
func (i Installer) StandIn(ctx context.Context, cluster *kube.Client, config string) error {
	core, err := coreFiles(ctx, i.Cache)
	if err != nil {
		return err
	}
	if err := i.writeConfig(config, config, core); err != nil {
		return err
	}
	return standInForCertManager(ctx, cluster, filepath.Join(core, certManagerCRDs))
}

func (i Installer) clusterctlInit(ctx context.Context, cluster *kube.Client, kubeconfig, core string) error {
	if err := standInForCertManager(ctx, cluster, filepath.Join(core, certManagerCRDs)); err != nil {
		return err
	}
	if err := waitForLastTrial(ctx, cluster); err != nil {
		return err
	}
	if err := forgetProviders(ctx, cluster); err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, i.tool("clusterctl"), "init", "--kubeconfig", kubeconfig,
		"--bootstrap", "-", "--control-plane", providerName, "--infrastructure", providerName)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("clusterctl init: %w\n%s", err, out)
	}
	return nil
}

func (i Installer) release() string { return i.Dir.Join("repositories", "release") }
