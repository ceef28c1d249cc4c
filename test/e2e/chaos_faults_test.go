//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/state"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/topology"
)

type fault struct {
	name   string
	weight int
	// inject reports false if there was nothing to inject the fault into.
	inject func(*injector, *chaosTenant, *rand.Rand) bool
}

// podSelector selects the pods of a program.
type podSelector func(*chaosTenant) []client.ListOption

func providerPods(name string) podSelector {
	return func(*chaosTenant) []client.ListOption {
		return []client.ListOption{client.InNamespace(providerNamespace), client.MatchingLabels{"app.kubernetes.io/name": name}}
	}
}

func controlPlanePods(component string) podSelector {
	return func(v *chaosTenant) []client.ListOption {
		return []client.ListOption{client.InNamespace(v.meta.Namespace), client.MatchingLabels{keys.ControlPlane: v.meta.Name, keys.Component: component}}
	}
}

func kill(name string, weight int, who podSelector) fault {
	return fault{"kill " + name, weight, func(s *injector, v *chaosTenant, random *rand.Rand) bool { return s.killOne(who(v), random) }}
}

// cut drops the packets from one program to another, or with nil to the super API server, for up to eight seconds.
func cut(name string, weight int, from, to podSelector) fault {
	return fault{"cut " + name, weight, func(s *injector, v *chaosTenant, random *rand.Rand) bool {
		targets := []string{topology.Hub.String()}
		if to != nil {
			targets = addressesOf(s.running(to(v)))
		}
		length := time.Duration(1000+random.IntN(7000)) * time.Millisecond
		return s.cut(s.running(from(v)), targets, func() { time.Sleep(length) })
	}}
}

var allFaults = []fault{
	kill("syncer", 14, providerPods(names.Syncer)),
	kill("manager", 7, providerPods(names.Manager)),
	kill("vn-agent", 7, providerPods(names.VNAgent)),
	kill("API server", 5, controlPlanePods(names.APIServer)),
	kill("etcd", 6, controlPlanePods(names.Etcd)),
	{"kill super API server", 2, func(s *injector, _ *chaosTenant, _ *rand.Rand) bool {
		return s.killInHub("kube-apiserver", topology.Super)
	}},
	{"kill super etcd", 2, func(s *injector, _ *chaosTenant, _ *rand.Rand) bool { return s.killInHub("etcd", topology.Super) }},
	cut("syncer to tenant", 16, providerPods(names.Syncer), controlPlanePods(names.APIServer)),
	cut("syncer to super", 12, providerPods(names.Syncer), nil),
	cut("manager to super", 5, providerPods(names.Manager), nil),
	cut("API server to etcd", 7, controlPlanePods(names.APIServer), controlPlanePods(names.Etcd)),
	cut("API server to webhook", 9, controlPlanePods(names.APIServer), providerPods(names.Syncer)),
	cut("API server to vn-agent", 3, controlPlanePods(names.APIServer), providerPods(names.VNAgent)),
	{"expire watches", 5, expireWatches},
}

// targetFaults have a partition last up to 20 seconds, so that about half outlast the target's grace period.
func targetFaults(target targetCluster) []fault {
	var cut atomic.Bool
	return []fault{
		{"cut off " + target.name, 16, func(s *injector, _ *chaosTenant, random *rand.Rand) bool {
			length := time.Duration(1+random.IntN(20)) * time.Second
			if !cut.CompareAndSwap(false, true) {
				return false
			}
			err := target.cutOff(true)
			s.undoing.Go(func() {
				time.Sleep(length)
				cut.Store(target.cutOff(false) != nil)
			})
			return err == nil
		}},
		{"kill API server of " + target.name, 4, func(s *injector, _ *chaosTenant, _ *rand.Rand) bool {
			return s.killInHub("kube-apiserver", topology.Named(target.name))
		}},
		{"change token of " + target.name, 4, func(s *injector, _ *chaosTenant, _ *rand.Rand) bool {
			ctx, cancel := context.WithTimeout(s.ctx, 5*callTimeout)
			defer cancel()
			_, err := super.kubectl(ctx, "nested", "target", "add", target.name, "--target-kubeconfig", target.kubeconfig)
			return err == nil
		}},
	}
}

func pickFault(faults []fault, random *rand.Rand) fault {
	var weighted []fault
	for _, f := range faults {
		weighted = append(weighted, slices.Repeat([]fault{f}, f.weight)...)
	}
	return weighted[random.IntN(len(weighted))]
}

// expireWatches keeps the syncer away while an API server restarts, and until that no longer has the history that the
// syncer would resume from.
func expireWatches(s *injector, v *chaosTenant, _ *rand.Rand) bool {
	ctx, cancel := context.WithTimeout(s.ctx, callTimeout)
	defer cancel()
	servers, pods := s.running(controlPlanePods(names.APIServer)(v)), v.api.CoreV1().Pods("")
	before, err := pods.List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil || len(servers) == 0 || v.Create(ctx, &corev1.Event{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, GenerateName: "tick-"}}) != nil {
		return false
	}
	expired := func(ctx context.Context) (bool, error) {
		s.skipBackoffs()
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		changes, err := pods.Watch(ctx, metav1.ListOptions{ResourceVersion: before.ResourceVersion})
		if err != nil {
			return apierrors.IsResourceExpired(err), nil
		}
		defer changes.Stop()
		status, _ := (<-changes.ResultChan()).Object.(*metav1.Status)
		return status != nil && status.Code == http.StatusGone, nil
	}
	return s.cut(s.running(providerPods(names.Syncer)(v)), addressesOf(servers), func() {
		s.killOne(controlPlanePods(names.APIServer)(v), rand.New(rand.NewPCG(0, 0)))
		_ = wait.PollUntilContextTimeout(s.ctx, time.Second, 20*time.Second, false, expired)
	})
}

// injector has access to each node's runtime and network. It kills only processes of this sandbox, by their ids.
type injector struct {
	ctx      context.Context
	dir      state.Dir
	runtimes map[string]cri.RuntimeServiceClient
	// netAdmins holds, for each node, the id of a container on the node's network.
	netAdmins map[string]string
	undoing   sync.WaitGroup

	mu sync.Mutex
	// killedInHub is when a server of the super cluster was last killed. The sandbox gives up on one that keeps ending.
	killedInHub time.Time
	// dead has the leases' holders that were killed.
	dead sets.Set[string]
}

func newInjector(t *testing.T, namespace string) *injector {
	g := NewWithT(t)
	dir, err := state.Named(os.Getenv(state.NameVariable))
	g.Expect(err).NotTo(HaveOccurred())
	s := &injector{ctx: t.Context(), dir: dir, runtimes: map[string]cri.RuntimeServiceClient{}, netAdmins: map[string]string{}, dead: sets.New[string]()}
	for _, node := range topology.Nodes {
		conn, err := grpc.NewClient("unix://"+dir.RuntimeSocket(node.Name), grpc.WithTransportCredentials(insecure.NewCredentials()))
		g.Expect(err).NotTo(HaveOccurred())
		t.Cleanup(func() { _ = conn.Close() })
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "hand-" + node.Name}, Spec: podSpec(busybox, "")}
		pod.Spec.NodeName, pod.Spec.HostNetwork = node.Name, true
		pod.Spec.Containers[0].SecurityContext = &corev1.SecurityContext{Capabilities: &corev1.Capabilities{Add: []corev1.Capability{"NET_ADMIN"}}}
		g.Eventually(func() error { return super.Create(s.ctx, pod) }).Should(Succeed())
		g.Eventually(read(s.ctx, super, pod)).Should(haveCondition("Ready", "True"))
		s.runtimes[node.Name], s.netAdmins[node.Name] = cri.NewRuntimeServiceClient(conn), containerOf(pod)
		g.Expect(s.onNode(s.ctx, node.Name, "ip route add blackhole default table 66 2>/dev/null; ip route show table 66 | grep -q blackhole")).To(Succeed())
	}
	t.Cleanup(s.undoing.Wait)
	return s
}

func containerOf(pod *corev1.Pod) string {
	return strings.TrimPrefix(pod.Status.ContainerStatuses[0].ContainerID, "containerd://")
}

func addressesOf(pods []corev1.Pod) (addresses []string) {
	for _, pod := range pods {
		addresses = append(addresses, pod.Status.PodIP)
	}
	return addresses
}

func (s *injector) onNode(ctx context.Context, node, script string) error {
	result, err := s.runtimes[node].ExecSync(ctx, &cri.ExecSyncRequest{ContainerId: s.netAdmins[node], Cmd: []string{"sh", "-ec", script}, Timeout: 60})
	if err == nil && result.ExitCode != 0 {
		return fmt.Errorf("%s: %s", script, result.Stderr)
	}
	return err
}

// running asks the runtimes too, as a pod's status may be older than its last death.
func (s *injector) running(options []client.ListOption) []corev1.Pod {
	ctx, cancel := context.WithTimeout(s.ctx, callTimeout)
	defer cancel()
	var pods corev1.PodList
	_ = super.List(ctx, &pods, options...)
	return slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool {
		if pod.DeletionTimestamp != nil || len(pod.Status.ContainerStatuses) == 0 || pod.Status.PodIP == "" {
			return true
		}
		found, err := s.runtimes[pod.Spec.NodeName].ContainerStatus(ctx, &cri.ContainerStatusRequest{ContainerId: containerOf(&pod)})
		return err != nil || found.Status.State != cri.ContainerState_CONTAINER_RUNNING
	})
}

// killOne sends SIGKILL to the leader among the pods, if one leads, and otherwise to any.
func (s *injector) killOne(options []client.ListOption, random *rand.Rand) bool {
	pods, roll := s.running(options), random.IntN(1<<16)
	if len(pods) == 0 {
		return false
	}
	pod := pods[roll%len(pods)]
	for _, lease := range s.leases() {
		if i := slices.IndexFunc(pods, func(p corev1.Pod) bool {
			return strings.HasPrefix(ptr.Deref(lease.Spec.HolderIdentity, ""), p.Name+"_")
		}); i >= 0 {
			pod = pods[i]
			s.mu.Lock()
			s.dead.Insert(*lease.Spec.HolderIdentity)
			s.mu.Unlock()
		}
	}
	_, err := s.runtimes[pod.Spec.NodeName].StopContainer(s.ctx, &cri.StopContainerRequest{ContainerId: containerOf(&pod)})
	s.skipBackoffs()
	return err == nil
}

func (s *injector) leases() []coordinationv1.Lease {
	ctx, cancel := context.WithTimeout(s.ctx, callTimeout)
	defer cancel()
	var leases coordinationv1.LeaseList
	_ = super.List(ctx, &leases, client.InNamespace(providerNamespace))
	return leases.Items
}

// skipBackoffs saves the test two waits that prove nothing: for a dead leader's lease to expire, and for a kubelet's
// back-off.
func (s *injector) skipBackoffs() {
	ctx, cancel := context.WithTimeout(s.ctx, callTimeout)
	defer cancel()
	var pods corev1.PodList
	_ = super.List(ctx, &pods)
	for _, pod := range pods.Items {
		_, plane := pod.Labels[keys.ControlPlane]
		crashed := slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.RestartCount > 0 && c.State.Running == nil })
		if crashed && pod.DeletionTimestamp == nil && (plane || pod.Namespace == providerNamespace) {
			_ = super.Delete(ctx, &pod, client.GracePeriodSeconds(1), client.Preconditions{UID: &pod.UID})
		}
	}
	for _, lease := range s.leases() {
		s.mu.Lock()
		dead := s.dead.Has(ptr.Deref(lease.Spec.HolderIdentity, ""))
		s.mu.Unlock()
		if dead {
			lease.Spec.HolderIdentity = new("")
			_ = super.Update(ctx, &lease)
		}
	}
}

// skipBackoffsDuring calls skipBackoffs every second until work returns.
func (s *injector) skipBackoffsDuring(work func()) {
	ctx, done := context.WithCancel(s.ctx)
	var skipping sync.WaitGroup
	skipping.Go(func() { wait.Until(s.skipBackoffs, time.Second, ctx.Done()) })
	work()
	done()
	skipping.Wait()
}

// killInHub sends SIGKILL to the hub's child of that name that serves the cluster.
func (s *injector) killInHub(program string, of topology.Cluster) bool {
	hub, err := s.dir.Hub().PID()
	if err != nil || time.Since(s.killedInHub) < 20*time.Second {
		return false
	}
	processes, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, path := range processes {
		var pid, parent int
		var name, status string
		stat, _ := os.ReadFile(path)
		if _, err := fmt.Sscan(string(stat), &pid, &name, &status, &parent); err == nil && parent == hub && name == "("+program+")" {
			// Both programs name the cluster's etcd.
			if args, _ := os.ReadFile(filepath.Join(filepath.Dir(path), "cmdline")); !strings.Contains(string(args), fmt.Sprint(":", of.Etcd)) {
				continue
			}
			s.killedInHub = time.Now()
			return syscall.Kill(pid, syscall.SIGKILL) == nil
		}
	}
	return false
}

// cut has the senders' nodes drop their packets to the targets for as long as during runs, in the background.
func (s *injector) cut(senders []corev1.Pod, targets []string, during func()) bool {
	rules := func(verb string) (failures error) {
		for _, pod := range senders {
			for _, target := range targets {
				failures = errors.Join(failures, s.onNode(context.Background(), pod.Spec.NodeName,
					fmt.Sprintf("ip rule %s from %s to %s table 66", verb, pod.Status.PodIP, target)))
			}
		}
		return failures
	}
	if len(senders) == 0 || len(targets) == 0 {
		return false
	}
	err := rules("add")
	s.undoing.Go(func() {
		during()
		_ = rules("del")
	})
	return err == nil
}
