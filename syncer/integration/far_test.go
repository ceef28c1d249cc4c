package integration

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/targetcluster"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/installed"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/testtarget"
)

// A target has the long grace period until a test wants it lost, so that a slow machine loses none.
const (
	shortGrace = 10
	longGrace  = 3600
)

// target is another API server, registered as the manager would have it.
type target struct {
	*testtarget.Cluster
	*WithT
	name string
	home side
	// probeExit is the exit code of the pods that probe its network.
	probeExit atomic.Int32
}

func newTarget(t *testing.T, name, services string, routed bool, nodes ...string) *target {
	t.Helper()
	g, ctx := NewWithT(t), t.Context()
	x := &target{Cluster: testtarget.Start(t, services), WithT: g, name: name, home: side{super.Admin, g, ctx, installed.Namespace}}
	for _, node := range nodes {
		g.Expect(addNodeTo(ctx, x, node, map[string]string{corev1.LabelHostname: node})).To(Succeed())
	}
	object := &infrav1.Target{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: infrav1.TargetSpec{KubeconfigSecret: name, Routed: routed, GraceSeconds: longGrace}}
	secret := &corev1.Secret{ObjectMeta: x.home.named(name)}
	x.home.create(object, secret)
	t.Cleanup(func() {
		g.Expect(errors.Join(client.IgnoreNotFound(super.Admin.Delete(context.Background(), object)), super.Admin.Delete(context.Background(), secret))).To(Succeed())
	})
	x.renew()
	change(x.home, name, func(o *infrav1.Target) {
		o.Status.Identity = x.Identity
		meta.SetStatusCondition(&o.Status.Conditions, metav1.Condition{Type: infrav1.ReadyCondition, Status: metav1.ConditionTrue, Reason: infrav1.ReadyReason})
	}, "status")
	go x.playDNS(ctx)
	go x.playProbes(ctx)
	return x
}

func (x *target) renew() {
	kubeconfig, err := x.Kubeconfig(x.home.ctx)
	x.Expect(err).NotTo(HaveOccurred())
	change(x.home, x.name, func(s *corev1.Secret) { s.Data = map[string][]byte{targetcluster.SecretKey: kubeconfig} })
}

func (x *target) setGrace(seconds int32) {
	change(x.home, x.name, func(o *infrav1.Target) { o.Spec.GraceSeconds = seconds })
}

// playDNS reports each Deployment as running.
func (x *target) playDNS(ctx context.Context) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		var all appsv1.DeploymentList
		_ = x.List(ctx, &all)
		for _, dns := range all.Items {
			if dns.Status.AvailableReplicas == 0 {
				dns.Status = appsv1.DeploymentStatus{Replicas: 1, ReadyReplicas: 1, AvailableReplicas: 1}
				_ = x.Status().Update(ctx, &dns)
			}
		}
	}, 100*time.Millisecond)
}

// playProbes reports each pod that probes the network as finished.
func (x *target) playProbes(ctx context.Context) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		var all corev1.PodList
		_ = x.List(ctx, &all, client.HasLabels{keys.NetworkProbe})
		for _, pod := range all.Items {
			ended := &corev1.ContainerStateTerminated{ExitCode: x.probeExit.Load()}
			pod.Status.Phase = corev1.PodSucceeded
			if ended.ExitCode != 0 {
				pod.Status.Phase = corev1.PodFailed
			}
			pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: pod.Spec.Containers[0].Name, State: corev1.ContainerState{Terminated: ended}}}
			_ = x.Status().Update(ctx, &pod)
		}
	}, 100*time.Millisecond)
}

// in returns the space with the target as its super cluster.
func (s *space) in(x *target) *space {
	there := *s
	there.inSuper.Client = x
	return &there
}

func (s *space) placed(name, placement string) *corev1.Pod {
	pod := s.pod(name)
	pod.Annotations = map[string]string{keys.Placement: placement}
	return pod
}

func podWaits(message OmegaMatcher) OmegaMatcher {
	return podCondition(corev1.PodScheduled, HaveField("Status", corev1.ConditionFalse), HaveField("Message", message))
}

// sendTo writes a pod's trail, as the tenant can.
func (s *space) sendTo(x *target, name string, since time.Time) {
	s.THelper()
	change(s.inTenant, name, func(p *corev1.Pod) {
		p.Status.Conditions = nil
		targetcluster.PlacementHistory{Targets: []string{x.name}, Since: since}.Record(&p.Status)
	}, "status")
}

// noRoom does what a scheduler does for a pod that fits nowhere.
func (s *space) noRoom(name string) {
	s.THelper()
	await[*corev1.Pod](s.inSuper, name)
	change(s.inSuper, name, func(p *corev1.Pod) {
		p.Status.Conditions = []corev1.PodCondition{{
			Type: corev1.PodScheduled, Status: corev1.ConditionFalse, LastTransitionTime: metav1.Now(),
			Reason: corev1.PodReasonUnschedulable, Message: "0/1 nodes are available: 1 Insufficient memory.",
		}}
	}, "status")
}
