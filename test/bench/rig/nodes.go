package rig

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/standin"
)

const (
	// ampleSchedulerQPS is the limit that a rig's scheduler starts with, and never meets.
	ampleSchedulerQPS = 5000
	// PodsPerNode is how many a node has room for.
	PodsPerNode = 250
)

// Schedule starts the scheduler anew, with a limit to its requests a second.
func (p *Plane) Schedule(qps int) (err error) {
	if p.scheduler != nil {
		p.scheduler.End(os.Kill)
		p.Processes = slices.DeleteFunc(p.Processes, func(process *Process) bool { return process == p.scheduler })
	}
	spec := p.spec("bind-address="+p.ip, fmt.Sprint("kube-api-qps=", qps), fmt.Sprint("kube-api-burst=", 2*qps))
	p.scheduler, err = p.run(workload.Scheduler(&v1alpha1.NestedScheduler{Spec: spec}, &corev1.Namespace{}))
	return err
}

// Node returns one that the rig's simulated kubelets take on once it is created.
func Node(name string) *corev1.Node {
	room := corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse("64"), corev1.ResourceMemory: resource.MustParse("256Gi"),
		corev1.ResourcePods: *resource.NewQuantity(PodsPerNode, resource.DecimalSI),
	}
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name, corev1.LabelOSStable: "linux"}},
		Status:     corev1.NodeStatus{Capacity: room, Allocatable: room},
	}
}

// startNodes gives the plane a scheduler and nodes, and returns when those can take pods.
func (p *Plane) startNodes(ctx context.Context) error {
	if err := errors.Join(p.Schedule(ampleSchedulerQPS), p.startKubelets(ctx)); err != nil {
		return err
	}
	for i := range p.rig.Nodes {
		if _, err := p.api.CoreV1().Nodes().Create(ctx, Node(fmt.Sprint("node-", i)), metav1.CreateOptions{}); err != nil {
			return err
		}
	}
	return until(ctx, "the nodes", func(ctx context.Context) error {
		nodes, err := p.api.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(nodes.Items, func(n corev1.Node) bool { return len(n.Spec.Taints) > 0 }); i >= 0 {
			return fmt.Errorf("%s is tainted", nodes.Items[i].Name)
		}
		return nil
	})
}

func (p *Plane) startKubelets(ctx context.Context) error {
	if p.rig.Lean {
		return errors.Join(p.standIn(ctx, standin.Nodes), p.standIn(ctx, standin.Pods), p.standIn(ctx, standin.Deployments))
	}
	// Real nodes work side by side. With its four workers kwok would be one more queue, which all tenants share.
	config := filepath.Join(p.dir(), "kwok.yaml")
	const options = `apiVersion: config.kwok.x-k8s.io/v1alpha1
kind: KwokConfiguration
options: {podPlayStageParallelism: %d, nodePlayStageParallelism: 4, nodeLeaseParallelism: 4, podsOnNodeSyncParallelism: 1}
`
	if err := os.WriteFile(config, fmt.Appendf(nil, options, p.rig.Nodes), 0o600); err != nil {
		return err
	}
	command := []string{
		p.rig.Programs["kwok"], "--config=" + config, "--kubeconfig=" + p.Kubeconfig(), "--manage-all-nodes",
		"--cidr=10.128.0.1/12", "--node-ip=" + standin.NodeIP, "--node-lease-duration-seconds=600",
	}
	for _, stage := range []string{"node/fast/node-initialize", "node/heartbeat-with-lease/node-heartbeat-with-lease", "pod/fast/pod-ready", "pod/fast/pod-delete"} {
		command = append(command, "--config="+filepath.Join(p.rig.Programs[kwokStages], stage+".yaml"))
	}
	kwok, err := p.rig.start(p.Name+"-kwok", nil, command...)
	p.Processes = append(p.Processes, kwok)
	return err
}
