package agent

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/klog/v2"
	pluginapi "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/agent/config"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/agent/daemon"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/agent/gpu"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/agent/network"
)

// retryInterval is for what needs the image to change, or its boot to finish.
const retryInterval = 5 * time.Second

// run starts each part the moment that it can work. Started sooner, each would back off for a second or more.
func (c *cell) run(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	spawn := func(f func(context.Context)) { group.Go(func() error { f(ctx); return nil }) }
	spawn(c.report)

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	group.Go(func() error { return c.serveFacade(ctx, listener) })

	var pod network.Pod
	var settings config.Cell
	if !c.insist(ctx, "CellSetUpFailed", func() (err error) {
		pod, settings, err = c.setUp(ctx, listener)
		return err
	}) {
		return group.Wait()
	}
	// The link may have had the address that was removed.
	group.Go(func() error { return pod.Reserve(ctx, c.node.Reset) })
	group.Go(func() error { return pod.Unclaim(ctx) })

	spawn(c.daemon(ctx, "containerd", settings.ContainerdArgs()).Run)
	spawn(func(ctx context.Context) {
		if awaitRuntime(ctx) {
			spawn(c.pullImages)
			c.daemon(ctx, "kubelet", settings.KubeletArgs()).Run(ctx)
		}
	})
	if !c.Tunnel {
		spawn(c.daemon(ctx, "kube-proxy", settings.KubeProxyArgs()).Run)
	}
	spawn(func(ctx context.Context) {
		if c.awaitPod(ctx, pod) {
			c.release(ctx)
		}
	})
	if c.welcome.GPUs > 0 {
		spawn(c.offerGPUs)
	}
	return group.Wait()
}

func (c *cell) pullImages(ctx context.Context) {
	if c.welcome.Warm != nil {
		c.warmUp(ctx)
	} else {
		pullEarly(ctx, c.welcome.PauseImage)
	}
}

// release shows the pod once Services are routed, as a container's first call may be to one.
func (c *cell) release(ctx context.Context) {
	// kube-proxy waits for the Node too.
	select {
	case <-c.api.Admitting():
	case <-ctx.Done():
	}
	if await(ctx, 2*startPoll, func() bool { return c.servicesRouted(ctx) }) {
		klog.InfoS("Services are routed")
		c.api.Release()
	}
}

func (c *cell) offerGPUs(ctx context.Context) {
	var names []string
	if c.insist(ctx, "CellGPUsMissing", func() (err error) {
		names, err = gpu.Find(ctx, gpu.SpecDirs, int(c.welcome.GPUs))
		return err
	}) {
		gpu.Offer(ctx, pluginapi.DevicePluginPath, names)
	}
}

// insist tries until it succeeds or the context ends, and says on the pod why it fails.
func (c *cell) insist(ctx context.Context, reason string, try func() error) bool {
	return await(ctx, retryInterval, func() bool {
		err := try()
		if err != nil {
			c.warn(ctx, reason, err)
		}
		return err == nil
	})
}

func (c *cell) daemon(ctx context.Context, name string, args []string) daemon.Daemon {
	// containerd finds its shim, and the shim runc, on PATH.
	path := "PATH=" + c.Programs + string(os.PathListSeparator) + os.Getenv("PATH")
	return daemon.Daemon{
		Path: filepath.Join(c.Programs, name), Args: args, Log: os.Stderr,
		Env:   append(config.ProxyEnv(c.Proxy, c.Metadata.Host()), path),
		Ended: func(err error) { c.warn(ctx, "CellProgramEnded", err) },
	}
}
