package workload

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

func TestEveryPodHasAPriorityAndAMemoryLimit(t *testing.T) {
	g, ns := NewWithT(t), &corev1.Namespace{}
	server := &v1alpha1.NestedAPIServer{Spec: v1alpha1.NestedAPIServerSpec{ServiceAccountIssuers: []string{"https://a"}}}
	var pods []corev1.PodSpec
	for _, w := range []Workload{
		Etcd(&v1alpha1.NestedEtcd{}, ns), APIServer(server, ns), ControllerManager(&v1alpha1.NestedControllerManager{}, ns), Scheduler(&v1alpha1.NestedScheduler{}, ns),
	} {
		pods = append(pods, w.StatefulSet.Spec.Template.Spec)
	}
	for _, pod := range pods {
		container := pod.Containers[0]
		g.Expect(pod.PriorityClassName).To(Equal(names.ControlPlanePriority), container.Name)
		g.Expect(container.Resources.Requests).To(And(HaveKey(corev1.ResourceCPU), HaveKey(corev1.ResourceMemory)), container.Name)
		g.Expect(container.Resources.Limits).To(HaveKey(corev1.ResourceMemory), container.Name)
		g.Expect(container.Env).To(ContainElement(HaveField("Name", "GOMEMLIMIT")), container.Name)
	}
}

func TestAUsersResourcesAreLaidOverTheDefaults(t *testing.T) {
	for settings, want := range map[string]string{
		`{}`:                                     `{requests: {cpu: 10m, memory: 64Mi}, limits: {memory: 1Gi}}`,
		`{resources: {requests: {cpu: "2"}}}`:    `{requests: {cpu: "2", memory: 64Mi}, limits: {memory: 1Gi}}`,
		`{resources: {requests: {memory: 3Gi}}}`: `{requests: {cpu: 10m, memory: 3Gi}, limits: {memory: 6Gi}}`,
		`{resources: {limits: {memory: 32Mi}}}`:  `{requests: {cpu: 10m}, limits: {memory: 32Mi}}`,
		`{patch: {spec: {containers: [{name: scheduler, resources: {requests: {memory: 2Gi}}}]}}}`: `{requests: {cpu: 10m, memory: 2Gi}, limits: {memory: 4Gi}}`,
	} {
		g, scheduler := NewWithT(t), &v1alpha1.NestedScheduler{}
		g.Expect(yaml.UnmarshalStrict([]byte(settings), &scheduler.Spec.ComponentSettings)).To(Succeed())
		w := Scheduler(scheduler, &corev1.Namespace{})
		g.Expect(w.Patch(scheduler.Spec.Patch)).To(Succeed())
		g.Expect(yaml.Marshal(w.StatefulSet.Spec.Template.Spec.Containers[0].Resources)).To(MatchYAML(want), settings)
	}
}
