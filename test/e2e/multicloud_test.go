//go:build e2e

package e2e

import (
	"encoding/json"
	"net/http"
	"net/netip"
	"testing"

	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/iaas"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/topology"
)

// classPod returns a pod that asks for a cell of the class.
func (s *space) classPod(class, name, image, script string) *corev1.Pod {
	pod := s.cellPod(name, image, script)
	pod.Annotations[keys.CellClass] = class
	return pod
}

// runJob makes a Job of the pod, and returns the name of the pod that it gets.
func (s *space) runJob(pod *corev1.Pod) string {
	s.THelper()
	job := &batchv1.Job{ObjectMeta: s.named(pod.Name), Spec: batchv1.JobSpec{BackoffLimit: new(int32(0))}}
	job.Spec.Template.Annotations, job.Spec.Template.Spec = pod.Annotations, pod.Spec
	job.Spec.Template.Spec.RestartPolicy = corev1.RestartPolicyNever
	s.create(job)
	var pods corev1.PodList
	s.Eventually(func() ([]corev1.Pod, error) {
		err := s.List(s.ctx, &pods, client.InNamespace(s.namespace), client.MatchingLabels{batchv1.JobNameLabel: job.Name})
		return pods.Items, err
	}).Should(HaveLen(1))
	return pods.Items[0].Name
}

func (s *space) awaitJob(name string) {
	s.THelper()
	s.Eventually(read(s.ctx, s, &batchv1.Job{ObjectMeta: s.named(name)})).Should(HaveField("Status.Conditions", ContainElement(HaveField("Type", batchv1.JobComplete))))
}

func vmsAt(control netip.AddrPort) (vms []iaas.VM, _ error) {
	response, err := http.Get("http://" + control.String() + iaas.ControlPath + "vms")
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	return vms, json.NewDecoder(response.Body).Decode(&vms)
}

func TestATenantsJobCompletesOnEachCloud(t *testing.T) {
	t.Parallel()
	red, _ := sharedTenants(t)
	for class, control := range map[string]netip.AddrPort{"default": topology.CloudControl, "gce": topology.GCEControl} {
		t.Run(class, func(t *testing.T) {
			t.Parallel()
			s := newSpace(t, red)
			s.serve(s.classPod(class, "server", agnhost, webServer))
			name := s.runJob(s.classPod(class, "job", agnhost, "until "+curl+"http://server."+s.namespace+"/hostname 2>/dev/null; do sleep 1; done; exit"))
			s.awaitJob("job")
			s.Expect(s.logs(name, corev1.PodLogOptions{})()).To(Equal("server"))

			inSuper := &corev1.Pod{ObjectMeta: s.copyMeta(name)}
			s.Expect(super.Get(s.ctx, client.ObjectKeyFromObject(inSuper), inSuper)).To(Succeed())
			s.Eventually(vmsAt).WithArguments(control).Should(ContainElement(And(HaveField("Cell", string(inSuper.UID)), HaveField("Gone", true))))
		})
	}
}
