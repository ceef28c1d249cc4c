package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/hack/ociimage"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/install"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/keeper"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/kind"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/kube"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/parts"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/state"
)

var clusterDNS = client.ObjectKey{Namespace: "kube-system", Name: "coredns"}

// step is a part of Up. Running it twice does no harm, which is how an interrupted Up is finished.
type step struct {
	title string
	run   func(context.Context) error
}

// startup is the state that the steps of one Up share.
type startup struct {
	Sandbox
	cache     parts.Cache
	installer install.Installer
	settings  state.Settings
	driver    driver
	cluster   *kube.Client
	digests   install.Digests
}

// Up starts the sandbox unless it is running, brings it up to date with the checkout, and returns when it is usable.
func (s Sandbox) Up(ctx context.Context, o Options) error {
	began := time.Now()
	announce := func(title string) {
		_, _ = fmt.Fprintf(s.Progress, "[%3.0fs] %s\n", time.Since(began).Seconds(), title)
	}
	// The sandbox's ids must be able to read what is written for them.
	defer syscall.Umask(syscall.Umask(0o022))

	unlock, err := s.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	u, running, err := s.plan(o)
	if err != nil {
		return err
	}
	if !running {
		announce("Starting the cluster")
		if err := u.start(ctx); err != nil {
			return err
		}
	}
	ctx, stop := s.whileUp(ctx)
	defer stop()
	for _, step := range append(u.steps(o.Bare), u.targetSteps(o)...) {
		announce(step.title)
		if err := step.run(ctx); err != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
	}
	if err := os.WriteFile(s.readyFile(), nil, 0o644); err != nil {
		return err
	}
	announce("Ready")
	return s.printUsage()
}

func (s Sandbox) plan(o Options) (u *startup, running bool, err error) {
	u = &startup{Sandbox: s}
	if u.cache, err = parts.OpenHere(s.Progress); err != nil {
		return nil, false, err
	}
	u.installer = install.Installer{Dir: s.Dir, Cache: u.cache}
	if u.settings, err = o.forNew(); err != nil {
		return nil, false, err
	}
	if running, err = s.isUp(); err != nil {
		return nil, false, err
	}
	if running {
		if u.settings, err = s.Dir.Settings(); err != nil {
			return nil, false, err
		}
		if err := o.agreeWith(u.settings); err != nil {
			return nil, false, err
		}
	}
	if o.Targets > 0 && u.settings.Driver == kind.Name {
		return nil, false, errors.New("--targets needs the local driver")
	}
	u.driver, err = s.driver(u.settings.Driver)
	return u, running, err
}

// steps builds images before it first needs the API server, so that the cluster boots meanwhile.
func (u *startup) steps(bare bool) []step {
	loadBaseImages := step{"Preparing images and tools", u.loadBaseImages}
	installAddons := step{"Waiting for the control plane", u.installAddons}
	settle := step{"Waiting for the nodes and DNS", u.waitForCluster}
	if bare {
		return []step{loadBaseImages, installAddons, settle}
	}
	return []step{
		loadBaseImages,
		{"Building the provider", u.build},
		installAddons,
		{"Installing Cluster API and the provider", u.install},
		settle,
		{"Waiting for Cluster API and the provider", func(ctx context.Context) error { return install.Wait(ctx, u.cluster) }},
		{"Preparing cells", func(ctx context.Context) error { return u.driver.SetUpCells(ctx, u.cluster, u.installer) }},
	}
}

// start begins from nothing, whatever a crash has left.
func (u *startup) start(ctx context.Context) error {
	if err := u.remove(ctx); err != nil {
		return err
	}
	if err := u.Dir.Create(); err != nil {
		return err
	}
	if err := u.Dir.SaveSettings(u.settings); err != nil {
		return err
	}
	return u.driver.Start(ctx, u.cache, u.settings)
}

func (u *startup) loadBaseImages(ctx context.Context) error {
	if err := u.driver.LoadBaseImages(ctx, u.cache); err != nil {
		return err
	}
	return u.installer.Tools(ctx)
}

func (u *startup) build(ctx context.Context) (err error) {
	u.digests, err = u.installer.Build(ctx, func(images []ociimage.Image) error { return u.driver.Provide(ctx, u.cache, images) })
	return err
}

func (u *startup) installAddons(ctx context.Context) (err error) {
	if u.cluster, err = kube.Connect(u.driver.Kubeconfig()); err != nil {
		return err
	}
	if err := u.cluster.WaitForAPIServer(ctx); err != nil {
		return err
	}
	return u.driver.InstallAddons(ctx, u.cluster, u.settings)
}

func (u *startup) install(ctx context.Context) error {
	return u.installer.Install(ctx, u.cluster, u.driver.Kubeconfig(), u.digests)
}

func (u *startup) waitForCluster(ctx context.Context) error {
	for _, node := range u.driver.Nodes() {
		if err := u.cluster.WaitForNode(ctx, node); err != nil {
			return err
		}
	}
	if err := u.cluster.WaitForDefaultAccount(ctx); err != nil {
		return err
	}
	return u.cluster.WaitForRollout(ctx, clusterDNS)
}

// whileUp returns a context that ends, with the reason, if the sandbox does.
func (s Sandbox) whileUp(parent context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(parent)
	go wait.UntilWithContext(ctx, func(context.Context) {
		if up, err := s.isUp(); err == nil && !up {
			cancel(keeper.Stopped(s.Dir))
		}
	}, 200*time.Millisecond)
	return ctx, func() { cancel(nil) }
}
