package controllers

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

func TestOnlyStatelessPodsAreTakenOffADeadNode(t *testing.T) {
	f := newFixture(t)
	f.create(withScheduler)
	f.settle()
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: f.Namespace}}
	node.Spec.Taints = []corev1.Taint{{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoExecute, TimeAdded: new(metav1.NewTime(time.Now().Add(-time.Hour)))}}
	f.Expect(f.c.Create(f.ctx, node)).To(Succeed())
	f.Eventually(func() error { return base.Client.Get(f.ctx, client.ObjectKeyFromObject(node), node) }).Should(Succeed())
	strand := func(component string) *corev1.Pod {
		pod := get[corev1.Pod](f, f.Name(component)+"-0")
		binding := &corev1.Binding{ObjectMeta: f.meta(pod.Name), Target: corev1.ObjectReference{Name: node.Name}}
		f.Expect(f.c.SubResource("binding").Create(f.ctx, pod, binding)).To(Succeed())
		f.Expect(f.c.Delete(f.ctx, pod)).To(Succeed())
		return pod
	}
	member := strand(names.Etcd)
	for _, component := range []string{names.APIServer, names.ControllerManager, names.Scheduler} {
		f.Eventually(f.absent).WithArguments(strand(component).Name, &corev1.Pod{}).Should(BeTrue(), component)
	}
	f.quiet()
	f.Expect(f.absent(member.Name, &corev1.Pod{})).To(BeFalse())
}
