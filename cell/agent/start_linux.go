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

// retryInterval spaces the attempts at steps that fail until the VM has finished booting or someone fixes it.
const retryInterval = 5 * time.Second

// run starts each program as soon as its dependencies are ready. A program that starts earlier backs off for a second
// or more.
func (c *cell) run(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	spawn := func(f func(context.Context)) { group.Go(func() error { f(ctx); return nil }) }
	spawn(c.reportLoop)

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	group.Go(func() error { return c.serveFacade(ctx, listener) })

	var pod network.Pod
	var settings config.Cell
	if !c.retryUntilDone(ctx, "CellSetUpFailed", func() (err error) {
		pod, settings, err = c.setUp(ctx, listener)
		return err
	}) {
		return group.Wait()
	}
	// The link is reset after each removal, because it may have used that address.
	group.Go(func() error { return pod.RemoveHostAddresses(ctx, c.node.Reset) })
	group.Go(func() error { return pod.RemoveLocalRoutes(ctx) })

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
		spawn(c.serveGPUs)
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

// release lets the kubelet see the pod once Services are routed, because a container may call one at once.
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

func (c *cell) serveGPUs(ctx context.Context) {
	var names []string
	if c.retryUntilDone(ctx, "CellGPUsMissing", func() (err error) {
		names, err = gpu.Find(ctx, gpu.SpecDirs, int(c.welcome.GPUs))
		return err
	}) {
		gpu.ServePlugin(ctx, pluginapi.DevicePluginPath, names)
	}
}

// retryUntilDone retries until try succeeds or the context ends, and reports each failure as a warning.
func (c *cell) retryUntilDone(ctx context.Context, reason string, try func() error) bool {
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
		Env:    append(config.ProxyEnv(c.Proxy, c.Metadata.Host()), path),
		OnExit: func(err error) { c.warn(ctx, "CellProgramEnded", err) },
	}
}
