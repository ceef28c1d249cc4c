package sandbox

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/install"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/kube"
)

const statusTimeout = 30 * time.Second

// Status says how to use the sandbox. It returns an error if the sandbox is not up, or a part of it is not ready.
func (s Sandbox) Status(ctx context.Context) error {
	d, err := s.running()
	if err != nil {
		return err
	}
	if _, err := os.Stat(s.readyFile()); err != nil {
		return fmt.Errorf("sandbox %q has not finished starting; run: %s up", s.Dir.Name(), s.invocation())
	}
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	unready, err := unready(ctx, d)
	if err != nil {
		return fmt.Errorf("sandbox %q does not answer: %w", s.Dir.Name(), err)
	}
	if len(unready) > 0 {
		return fmt.Errorf("sandbox %q runs, but these are not ready: %s", s.Dir.Name(), strings.Join(unready, ", "))
	}
	return s.printUsage()
}

func unready(ctx context.Context, d driver) ([]string, error) {
	cluster, err := kube.Connect(d.Kubeconfig())
	if err != nil {
		return nil, err
	}
	if err := cluster.APIServerReady(ctx); err != nil {
		return nil, err
	}
	var unready []string
	for _, name := range d.Nodes() {
		node := &corev1.Node{}
		if err := cluster.Get(ctx, client.ObjectKey{Name: name}, node); client.IgnoreNotFound(err) != nil {
			return nil, err
		}
		if !kube.NodeReady(node) {
			unready = append(unready, "node "+name)
		}
	}
	deployments, err := install.Deployments(ctx, cluster)
	for _, deployment := range deployments {
		if deployment.Status.AvailableReplicas == 0 {
			unready = append(unready, "Deployment "+client.ObjectKeyFromObject(&deployment).String())
		}
	}
	return unready, err
}

func (s Sandbox) printUsage() error {
	example := "kubectl get nodes"
	if _, err := os.Stat(filepath.Join(s.Dir.Tools(), "kubectl-nested")); err == nil {
		example = "kubectl nested list"
	}
	_, err := fmt.Fprintf(s.Out, `Sandbox %q is up. Run a command on its network:
  %s exec -- %s
or use it from the host:
  export KUBECONFIG=%s PATH=%s:$PATH
`, s.Dir.Name(), s.invocation(), example, s.Dir.HostKubeconfig(), s.Dir.Tools())
	return err
}

// readyFile exists once an Up has run to its end.
func (s Sandbox) readyFile() string { return s.Dir.Join("ready") }
