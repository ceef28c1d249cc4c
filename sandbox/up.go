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

// ascent is what the steps of one Up share.
type ascent struct {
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
	a, running, err := s.plan(o)
	if err != nil {
		return err
	}
	if !running {
		announce("Starting the cluster")
		if err := a.start(ctx); err != nil {
			return err
		}
	}
	ctx, stop := s.whileUp(ctx)
	defer stop()
	for _, step := range append(a.steps(o.Bare), a.targetSteps(o)...) {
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

func (s Sandbox) plan(o Options) (a *ascent, running bool, err error) {
	a = &ascent{Sandbox: s}
	if a.cache, err = parts.OpenHere(s.Progress); err != nil {
		return nil, false, err
	}
	a.installer = install.Installer{Dir: s.Dir, Cache: a.cache}
	if a.settings, err = o.forNew(); err != nil {
		return nil, false, err
	}
	if running, err = s.isUp(); err != nil {
		return nil, false, err
	}
	if running {
		if a.settings, err = s.Dir.Settings(); err != nil {
			return nil, false, err
		}
		if err := o.agreeWith(a.settings); err != nil {
			return nil, false, err
		}
	}
	if o.Targets > 0 && a.settings.Driver == kind.Name {
		return nil, false, errors.New("--targets needs the local driver")
	}
	a.driver, err = s.driver(a.settings.Driver)
	return a, running, err
}

// steps builds images before it first needs the API server, so that the cluster boots meanwhile.
func (a *ascent) steps(bare bool) []step {
	stock := step{"Preparing images and tools", a.stock}
	furnish := step{"Waiting for the control plane", a.furnish}
	settle := step{"Waiting for the nodes and DNS", a.waitForCluster}
	if bare {
		return []step{stock, furnish, settle}
	}
	return []step{
		stock,
		{"Building the provider", a.build},
		furnish,
		{"Installing Cluster API and the provider", a.install},
		settle,
		{"Waiting for Cluster API and the provider", func(ctx context.Context) error { return install.Wait(ctx, a.cluster) }},
		{"Preparing cells", func(ctx context.Context) error { return a.driver.OfferCells(ctx, a.cluster, a.installer) }},
	}
}

// start begins from nothing, whatever a crash has left.
func (a *ascent) start(ctx context.Context) error {
	if err := a.remove(ctx); err != nil {
		return err
	}
	if err := a.Dir.Create(); err != nil {
		return err
	}
	if err := a.Dir.SaveSettings(a.settings); err != nil {
		return err
	}
	return a.driver.Start(ctx, a.cache, a.settings)
}

func (a *ascent) stock(ctx context.Context) error {
	if err := a.driver.Stock(ctx, a.cache); err != nil {
		return err
	}
	return a.installer.Tools(ctx)
}

func (a *ascent) build(ctx context.Context) (err error) {
	a.digests, err = a.installer.Build(ctx, func(images []ociimage.Image) error { return a.driver.Provide(ctx, a.cache, images) })
	return err
}

func (a *ascent) furnish(ctx context.Context) (err error) {
	if a.cluster, err = kube.Connect(a.driver.Kubeconfig()); err != nil {
		return err
	}
	if err := a.cluster.WaitForAPIServer(ctx); err != nil {
		return err
	}
	return a.driver.Furnish(ctx, a.cluster, a.settings)
}

func (a *ascent) install(ctx context.Context) error {
	return a.installer.Install(ctx, a.cluster, a.driver.Kubeconfig(), a.digests)
}

func (a *ascent) waitForCluster(ctx context.Context) error {
	for _, node := range a.driver.Nodes() {
		if err := a.cluster.WaitForNode(ctx, node); err != nil {
			return err
		}
	}
	if err := a.cluster.WaitForDefaultAccount(ctx); err != nil {
		return err
	}
	return a.cluster.WaitForRollout(ctx, clusterDNS)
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
