package integration

import (
	"context"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// What the super cluster's scheduler and kubelets would do.

func addNode(ctx context.Context, name string, labels map[string]string) error {
	return addNodeTo(ctx, super.Admin, name, labels)
}

func addNodeTo(ctx context.Context, cluster client.Client, name string, labels map[string]string) error {
	capacity := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("4"), corev1.ResourcePods: resource.MustParse("110")}
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}, Status: corev1.NodeStatus{
		Capacity: capacity, Allocatable: capacity,
		Addresses:  []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "192.0.2.1"}, {Type: corev1.NodeHostName, Address: name}},
		Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
	}}
	if err := cluster.Create(ctx, node); err != nil {
		return err
	}
	node.Spec.Taints = nil // Admission has added not-ready.
	return cluster.Update(ctx, node)
}

// pod returns a tenant pod with one container, "main", to be changed and then created.
func (s *space) pod(name string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: s.inTenant.named(name), Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "app:1"}}}}
}

// schedule binds a pod's copy, once it exists, unless it has a node.
func (s *space) schedule(name, node string) {
	s.THelper()
	if copied := await[*corev1.Pod](s.inSuper, name); copied.Spec.NodeName == "" {
		binding := &corev1.Binding{ObjectMeta: s.inSuper.named(name), Target: corev1.ObjectReference{Name: node}}
		s.Expect(s.inSuper.SubResource("binding").Create(s.ctx, copied, binding)).To(Succeed())
	}
}

// run creates the pod, runs its copy on node-1 at the address, and returns the copy once the tenant sees it running.
func (s *space) run(pod *corev1.Pod, address string) *corev1.Pod {
	s.THelper()
	s.inTenant.create(pod)
	s.schedule(pod.Name, "node-1")
	copied := change(s.inSuper, pod.Name, func(p *corev1.Pod) {
		now := metav1.Now()
		p.Status.Phase, p.Status.StartTime, p.Status.ObservedGeneration = corev1.PodRunning, &now, p.Generation
		p.Status.PodIP, p.Status.PodIPs = address, []corev1.PodIP{{IP: address}}
		p.Status.Conditions = append(p.Status.Conditions, corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionTrue})
		for _, c := range p.Spec.Containers {
			p.Status.ContainerStatuses = append(p.Status.ContainerStatuses, corev1.ContainerStatus{
				Name: c.Name, Image: c.Image, Ready: true, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: now}},
			})
		}
	}, "status")
	await[*corev1.Pod](s.inTenant, pod.Name, HaveField("Status.Phase", corev1.PodRunning))
	return copied
}
