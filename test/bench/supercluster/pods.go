package supercluster

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/procfs"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/kubectl"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/rig"
)

// Busybox is an image with a shell.
const Busybox = "busybox:1.37"

// StartShell returns when a pod runs in which commands can be executed.
func (c Cluster) StartShell(ctx context.Context, pod string) error {
	return c.RunEach(ctx,
		[]string{"run", pod, "--image=" + Busybox, `--overrides={"spec": {"terminationGracePeriodSeconds": 1}}`, "--", "sleep", "3600"},
		[]string{"wait", "--for=condition=Ready", "pod/" + pod, kubectl.Timeout},
	)
}

// ProgramSelector selects the pods of one of the provider's programs, such as nested-syncer.
func ProgramSelector(name string) string { return "app.kubernetes.io/name=" + name }

// ComponentSelector selects the pods of some components of a tenant's control plane.
func ComponentSelector(tenant string, components ...string) string {
	return fmt.Sprintf("%s=%s,%s in (%s)", clusterv1.ClusterNameLabel, tenant, keys.Component, strings.Join(components, ","))
}

// ControlPlaneSelector selects the pods of a tenant's control plane.
func ControlPlaneSelector(tenant string) string {
	return ComponentSelector(tenant, names.Etcd, names.APIServer, names.ControllerManager)
}

// AwaitStopped returns when a tenant's control plane has no pod left.
func (s *Super) AwaitStopped(ctx context.Context, tenant string) error {
	err := wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, 5*time.Minute, true, func(ctx context.Context) (bool, error) {
		pods, err := s.Target.API.Pods(s.Namespace).List(ctx, metav1.ListOptions{LabelSelector: ControlPlaneSelector(tenant)})
		return err == nil && len(pods.Items) == 0, err
	})
	if err != nil {
		return fmt.Errorf("waiting for the control plane of %s to stop: %w", tenant, err)
	}
	return nil
}

// PodUsage is what the processes of one pod have used.
type PodUsage struct {
	rig.Usage
	Pod corev1.Pod
}

// Usages are those of several pods.
type Usages []PodUsage

// Total returns their sum.
func (u Usages) Total() (sum rig.Usage) {
	for _, pod := range u {
		sum.CPU, sum.Memory = sum.CPU+pod.CPU, sum.Memory+pod.Memory
	}
	return sum
}

// Usage measures the pods that the selectors match, of which there must be some. A restart, which would reset the figures, is an error.
func (s *Super) Usage(ctx context.Context, selectors ...string) (all Usages, err error) {
	for _, selector := range selectors {
		pods, err := s.Target.API.Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{LabelSelector: selector})
		if err != nil {
			return nil, err
		}
		for _, pod := range pods.Items {
			if slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.RestartCount > 0 }) {
				return nil, fmt.Errorf("%s has restarted", pod.Name)
			}
			used, err := processUsage(pod.Name)
			if err != nil {
				return nil, err
			}
			all = append(all, PodUsage{used, pod})
		}
	}
	if all == nil {
		return nil, fmt.Errorf("no pod matches %q", selectors)
	}
	return all, nil
}

// TenantUsage measures all pods that run for a tenant: those of its control plane, and its DNS and copies.
func (s *Super) TenantUsage(ctx context.Context, tenant string) (Usages, error) {
	id, err := s.Output(ctx, "get", "nestedcluster", tenant, "--output=jsonpath={.spec.tenantID}")
	if err != nil {
		return nil, err
	}
	return s.Usage(ctx, clusterv1.ClusterNameLabel+"="+tenant, keys.Tenant+"="+id+",!"+clusterv1.ClusterNameLabel)
}

// processUsage returns that of the processes in a pod, which are known by their host name.
func processUsage(pod string) (rig.Usage, error) {
	all, err := procfs.AllProcs()
	if err != nil {
		return rig.Usage{}, err
	}
	var pids []int
	for _, p := range all {
		env, _ := p.Environ()
		if slices.Contains(env, "HOSTNAME="+pod) {
			pids = append(pids, p.PID)
		}
	}
	if len(pids) == 0 {
		return rig.Usage{}, fmt.Errorf("no process of the pod %s can be seen", pod)
	}
	return rig.Measure(pids...)
}
