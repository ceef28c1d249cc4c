package health

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

// stage is a Scene with one young pod that is not ready, and a bound claim.
type stage struct {
	Observation
	pod    *corev1.Pod
	claim  *corev1.PersistentVolumeClaim
	events map[string]corev1.Event
}

func newStage() *stage {
	now := time.Unix(1000, 0)
	named := func(name string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Name: name, CreationTimestamp: metav1.NewTime(now)}
	}
	s := &stage{events: map[string]corev1.Event{}}
	s.Observation = Observation{
		Set: &appsv1.StatefulSet{ObjectMeta: named("etcd"), Spec: appsv1.StatefulSetSpec{
			Replicas: new(int32(1)), VolumeClaimTemplates: []corev1.PersistentVolumeClaim{{ObjectMeta: named("data")}},
		}},
		Pods:      []corev1.Pod{{ObjectMeta: named("etcd-0")}},
		Claims:    []corev1.PersistentVolumeClaim{{ObjectMeta: named("data-etcd-0"), Status: corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimBound}}},
		LastEvent: func(obj metav1.Object) corev1.Event { return s.events[obj.GetName()] },
		Now:       now,
	}
	s.pod, s.claim = &s.Pods[0], &s.Claims[0]
	return s
}

func (s *stage) later() { s.Now = s.Now.Add(time.Minute) }

func (s *stage) ready() {
	s.pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
}

func (s *stage) container(status corev1.ContainerStatus) {
	s.pod.Status.ContainerStatuses = []corev1.ContainerStatus{status}
}

func (s *stage) pendingClaim(event corev1.Event) {
	s.claim.Status.Phase, s.claim.Spec.StorageClassName, s.events[s.claim.Name] = corev1.ClaimPending, new("fast"), event
}

func TestExplain(t *testing.T) {
	crash := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1, Reason: "Error", Message: strings.Repeat("noise\n", 500) + "no space left\n"}}
	for name, c := range map[string]struct {
		arrange         func(*stage)
		reason, message string
	}{
		"ready":       {(*stage).ready, "", ""},
		"young":       {func(*stage) {}, v1alpha1.StartingReason, "etcd-0"},
		"not created": {func(s *stage) { s.Pods = nil }, v1alpha1.StartingReason, "etcd-0"},
		"surplus":     {func(s *stage) { s.ready(); s.Pods = append(s.Pods, corev1.Pod{}) }, v1alpha1.StartingReason, "surplus"},
		"outdated":    {func(s *stage) { s.ready(); s.Set.Status.UpdateRevision = "new" }, v1alpha1.StartingReason, "replaced"},
		"refused": {func(s *stage) {
			s.Pods, s.events["etcd"] = nil, corev1.Event{Reason: "FailedCreate", Message: "violates PodSecurity"}
		}, v1alpha1.PodRefusedReason, "violates PodSecurity"},
		"no image": {func(s *stage) {
			s.container(corev1.ContainerStatus{Image: "etcd:0", State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ErrImagePull", Message: "not found"}}})
		}, v1alpha1.ImagePullFailedReason, "etcd:0: not found"},
		"crash loop": {func(s *stage) { s.container(corev1.ContainerStatus{LastTerminationState: crash}) }, v1alpha1.CrashingReason, "no space left"},
		"an old crash": {func(s *stage) {
			s.container(corev1.ContainerStatus{LastTerminationState: crash, Started: new(true)})
			s.events["etcd-0"] = corev1.Event{Message: "Readiness probe failed"}
			s.later()
		}, v1alpha1.PodNotReadyReason, "Readiness probe failed"},
		"no default class": {func(s *stage) { s.claim.Status.Phase = corev1.ClaimPending }, v1alpha1.VolumeNotBoundReason, "no default"},
		"unknown class": {func(s *stage) {
			s.pendingClaim(corev1.Event{Type: corev1.EventTypeWarning, Message: "class fast not found"})
		}, v1alpha1.VolumeNotBoundReason, "class fast not found"},
		"no provisioner": {func(s *stage) {
			s.pendingClaim(corev1.Event{Reason: "ExternalProvisioning", Message: "Waiting for a volume"})
			s.later()
		}, v1alpha1.VolumeNotBoundReason, "Waiting for a volume"},
		"the claim waits for a node": {func(s *stage) {
			s.pendingClaim(corev1.Event{Reason: "WaitForPodScheduled"})
			s.pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Message: "Insufficient cpu"}}
			s.later()
		}, v1alpha1.UnschedulableReason, "Insufficient cpu"},
		"lost node": {func(s *stage) {
			s.ready()
			s.pod.DeletionTimestamp = new(metav1.NewTime(s.Now))
			s.later()
		}, v1alpha1.PodNotReadyReason, "does not stop"},
	} {
		t.Run(name, func(t *testing.T) {
			g, s := NewWithT(t), newStage()
			c.arrange(s)
			got := s.Explain()
			g.Expect(got.Reason).To(Equal(c.reason))
			g.Expect(got.Message).To(ContainSubstring(c.message))
			g.Expect(len(got.Message)).To(BeNumerically("<", 2*maxDetail))
		})
	}
}

func TestCount(t *testing.T) {
	s := newStage()
	s.ready()
	s.Set.Spec.Template.Annotations = map[string]string{keys.Hash: "new"}
	pods := []corev1.Pod{*s.pod, *s.pod, *s.pod}
	pods[0].Annotations = map[string]string{keys.Hash: "new", keys.Version: "v1.34.10"}
	pods[1].Annotations = map[string]string{keys.Hash: "old", keys.Version: "v1.34.9"}
	pods[2].Annotations, pods[2].DeletionTimestamp = pods[1].Annotations, new(metav1.Now())
	NewWithT(t).Expect(Count(s.Set, pods)).To(Equal(Counts{
		Total: 3, Ready: 2, UpToDate: 1, Serving: "v1.34.10",
		Versions: []clusterv1.StatusVersion{{Version: "v1.34.9", Replicas: 2}, {Version: "v1.34.10", Replicas: 1}},
	}))
}
