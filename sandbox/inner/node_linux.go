package inner

import (
	"context"
	"syscall"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/configure"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/kube"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/state"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/supervise"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/topology"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/userns"
)

// Node runs containerd, the kubelet and kube-proxy of one node.
func Node(ctx context.Context, dir state.Dir, node topology.Node) error {
	if err := userns.Confined(); err != nil {
		return err
	}
	if err := syscall.Sethostname([]byte(node.Name)); err != nil {
		return err
	}
	if err := mountKernel(); err != nil {
		return err
	}
	if err := mountNodeFiles(dir, dir.Inside(node.ID())); err != nil {
		return err
	}
	if err := setUpNodeNetwork(ctx, node); err != nil {
		return err
	}
	files := configure.Cluster{Dir: dir, Target: node.Target}
	kubeconfig := files.Config(node.Name + ".kubeconfig")
	cluster, err := kube.Connect(kubeconfig)
	if err != nil {
		return err
	}
	hasAddress := func(ctx context.Context) error { return cluster.WaitForNodeAddress(ctx, node.Name) }
	return supervise.Run(ctx, dir.Logs(), []supervise.Daemon{
		{Name: node.ID() + "-containerd", Command: []string{"containerd", "--config", files.Config(node.Name + "/containerd.toml")}},
		{Name: node.ID() + "-kubelet", After: cluster.WaitForAPIServer, Command: []string{
			"kubelet", "--config", files.Config(node.Name + "/kubelet.yaml"), "--kubeconfig", kubeconfig, "--node-ip", node.IP.String(),
		}},
		// Started before its Node has an address, it backs off for seconds.
		{Name: node.ID() + "-kube-proxy", After: hasAddress, Command: []string{"kube-proxy", "--config", files.Config("kube-proxy.yaml")}},
		{Name: node.ID() + "-enforcer", After: hasAddress, Command: []string{
			"enforcer", "--kubeconfig", files.Config("enforcer.kubeconfig"), "--node", node.Name,
			"--services", topology.Named(node.Target).Services.String(), "--socket", dir.EnforcerSocket(node.ID()),
		}},
	})
}
