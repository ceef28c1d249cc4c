//go:build e2e

package e2e

import (
	"testing"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/ec2"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/topology"
)

// serve creates the pod, and a Service of its name.
func (s *space) serve(pod *corev1.Pod) {
	pod.Labels, pod.Spec.Containers[0].ReadinessProbe = map[string]string{"app": pod.Name}, listensOn(8080)
	service := &corev1.Service{ObjectMeta: s.named(pod.Name), Spec: corev1.ServiceSpec{
		Selector: pod.Labels, Ports: []corev1.ServicePort{{Port: 80, TargetPort: intstr.FromInt32(8080)}},
	}}
	s.create(service, pod)
}

func TestACellAndItsTenantReachEachOther(t *testing.T) {
	t.Parallel()
	red, _ := sharedTenants(t)
	s := newSpace(t, red)
	pods := []*corev1.Pod{s.cellPod("vm", agnhost, webServer), s.pod("plain", agnhost, webServer)}
	for _, pod := range pods {
		s.serve(pod)
	}
	for _, from := range pods {
		for _, to := range pods {
			s.Eventually(s.sh(from.Name, curl+"http://"+to.Name+"."+s.namespace+"/hostname")).Should(Equal(to.Name), "from %s", from.Name)
		}
	}
	cell := s.cellOf("vm")
	s.Expect(read(s.ctx, s, pods[0])()).To(And(
		HaveField("Status.PodIP", cell.Status.Instance.PodIP), HaveField("Status.HostIP", cell.Status.Instance.HostIP)))
	s.Expect(super.kubectl(s.ctx, "get", "cells", cell.Name)).To(MatchRegexp(` vm +e2e/red +t3\.nano +us-east-1. +on-demand +0\.0052 +Running `))

	t.Log("the pod is kept from its VM's metadata service, which the agent has used")
	s.Expect(s.sh("vm", curl+"-X PUT http://"+topology.Metadata.String()+"/latest/api/token")()).Error().To(MatchError(MatchRegexp(`curl: \((7|28)\)`)))

	s.Expect(s.Delete(s.ctx, pods[0])).To(Succeed())
	s.Eventually(func() error { _, err := read(s.ctx, super, cell)(); return err }).Should(MatchError(apierrors.IsNotFound, "IsNotFound"))
	s.Expect(vmsOf(cell.Name)()).To(oneVM(ec2.Terminated))
}

func TestACellFollowsWhatItsPodReads(t *testing.T) {
	t.Parallel()
	red, _ := sharedTenants(t)
	s := newSpace(t, red)
	settings := &corev1.ConfigMap{ObjectMeta: s.named("settings"), Data: map[string]string{"colour": "red"}}
	s.create(settings, &corev1.Secret{ObjectMeta: s.named("key"), StringData: map[string]string{"KEY": "swordfish"}})
	pod := s.cellPod("reader", busybox, "")
	main := &pod.Spec.Containers[0]
	main.Resources.Limits = corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("1Gi")}
	main.EnvFrom = []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: "key"}}}}
	main.Env = []corev1.EnvVar{{Name: "LIMIT", ValueFrom: &corev1.EnvVarSource{ResourceFieldRef: &corev1.ResourceFieldSelector{Resource: "limits.memory"}}}}
	main.VolumeMounts = append(main.VolumeMounts, corev1.VolumeMount{Name: "all", MountPath: "/all"})
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: "all", VolumeSource: corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{
		Sources: []corev1.VolumeProjection{
			{ConfigMap: &corev1.ConfigMapProjection{LocalObjectReference: corev1.LocalObjectReference{Name: "settings"}}},
			{DownwardAPI: &corev1.DownwardAPIProjection{Items: []corev1.DownwardAPIVolumeFile{{Path: "namespace", FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.namespace"}}}}},
		},
	}}})
	s.start(pod)
	s.Expect(s.sh("reader", `echo $KEY $LIMIT $(cat /all/colour) $(cat /all/namespace)`)()).To(Equal("swordfish 1073741824 red " + s.namespace + "\n"))
	s.Expect(s.cellOf("reader").Status.Launch.Type).To(Equal("t3.small"))
	s.Eventually(s.events(pod)).Should(ContainElements(HaveField("Reason", "CellBooting"), HaveField("Reason", "Started")))

	settings.Data["colour"] = "blue"
	s.Expect(s.Update(s.ctx, settings)).To(Succeed())
	s.Eventually(s.sh("reader", "cat /all/colour")).Should(Equal("blue"))
}

func TestACellGivesItsPodTheGPUsThatItAsksFor(t *testing.T) {
	t.Parallel()
	red, _ := sharedTenants(t)
	s := newSpace(t, red)
	pod := s.cellPod("train", busybox, "")
	pod.Spec.Containers[0].Resources.Limits = corev1.ResourceList{"nvidia.com/gpu": resource.MustParse("2")}
	s.start(pod)
	s.Expect(s.cellOf("train").Status.Launch.Type).To(Equal("g5.12xlarge"))
	s.Expect(s.sh("train", "env | grep -c ^SANDBOX_GPU_")()).To(Equal("2\n"))
}

func TestAFinishedCellGoesAndItsLogStays(t *testing.T) {
	t.Parallel()
	red, _ := sharedTenants(t)
	s := newSpace(t, red)
	pod := s.cellPod("job", busybox, "echo one; until [ -e /scratch/end ]; do sleep 1; done; echo two; exit 3")
	pod.Spec.RestartPolicy = corev1.RestartPolicyNever
	s.start(pod)
	cell := s.cellOf("job")
	s.Expect(s.sh("job", "touch /scratch/end")()).To(BeEmpty())
	s.Eventually(vmsOf(cell.Name)).Should(oneVM(ec2.Terminated))
	s.Expect(read(s.ctx, s, pod)()).To(HaveField("Status.ContainerStatuses", ConsistOf(HaveField("State.Terminated.ExitCode", BeEquivalentTo(3)))))
	s.Expect(s.logs("job", corev1.PodLogOptions{})()).To(Equal("one\ntwo\n"))
}

func TestASpotNoticeStopsThePodGracefully(t *testing.T) {
	t.Parallel()
	red, _ := sharedTenants(t)
	s := newSpace(t, red)
	pod := s.cellPod("worker", busybox, `trap 'echo saved; exit 0' TERM; echo working; while sleep 1; do :; done`)
	pod.Annotations[keys.CellSpot], pod.Spec.TerminationGracePeriodSeconds = "true", new(int64(60))
	pod.Finalizers = []string{"example.com/read"}
	s.start(pod)
	defer func() {
		s.Expect(s.kubectl(s.ctx, "patch", "pod", "worker", "-n", s.namespace, "-p", `{"metadata": {"finalizers": null}}`)).Error().NotTo(HaveOccurred())
	}()
	cell := s.cellOf("worker")
	s.Expect(cell.Status.Launch.Market).To(BeEquivalentTo("spot"))
	stream, err := s.api.CoreV1().Pods(s.namespace).GetLogs("worker", &corev1.PodLogOptions{Follow: true}).Stream(s.ctx)
	s.Expect(err).NotTo(HaveOccurred())
	log := gbytes.BufferReader(stream)
	s.Eventually(log).Should(gbytes.Say("working"))

	s.reclaim(cell)
	s.Eventually(log).Should(gbytes.Say("saved"))
	s.Eventually(read(s.ctx, s, pod)).Should(And(
		haveCondition("DisruptionTarget", "True", HaveField("Reason", "CellReclaimed")), HaveField("Status.Phase", corev1.PodSucceeded)))
}

func TestABurstPodTakesACellOnlyWhenThereIsNoRoom(t *testing.T) {
	t.Parallel()
	red, _ := sharedTenants(t)
	s := newSpace(t, red)
	small, large := s.pod("small", busybox, ""), s.pod("large", busybox, "")
	// The local cloud's VMs advertise the host's size, so the pod must be too large only for what the nodes have left.
	var node corev1.Node
	s.Expect(super.Get(s.ctx, client.ObjectKey{Name: topology.Nodes[0].Name}, &node)).To(Succeed())
	large.Spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: *node.Status.Allocatable.Cpu()}
	for _, pod := range []*corev1.Pod{large, small} {
		pod.Annotations = map[string]string{keys.Placement: "burst"}
		s.create(pod)
	}
	s.awaitReady(small)
	s.awaitReady(large)
	s.Expect(isInCell(*small)).To(BeFalse())
	s.Expect(isInCell(*large)).To(BeTrue())
}

func TestATenantIsToldWhyAPodHasNoCell(t *testing.T) {
	t.Parallel()
	red, _ := sharedTenants(t)
	s := newSpace(t, red)
	huge, mounting := s.cellPod("huge", busybox, ""), s.cellPod("mounting", busybox, "")
	huge.Spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("64")}
	mounting.Spec.Volumes[0].VolumeSource = corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}
	s.create(huge, mounting)
	s.Eventually(func() (string, error) { return s.kubectl(s.ctx, "get", "pod", "huge", "-n", s.namespace) }).Should(ContainSubstring("CellNoTypeFits"))
	s.Eventually(s.events(huge)).Should(ContainElement(HaveField("Message", ContainSubstring("cpu 64"))))
	s.Eventually(read(s.ctx, s, mounting)).Should(haveCondition("PodScheduled", "False", HaveField("Message", ContainSubstring("a cell cannot mount"))))
}

// It is not parallel, as it takes the cell node from all.
func TestTheSuperClustersOwnPodRunsInACellThroughAFailover(t *testing.T) {
	g, ctx := NewWithT(t), t.Context()
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: superNamespace(t), Name: "own"}, Spec: podSpec(agnhost, "")}
	pod.Spec.NodeSelector = map[string]string{keys.CellNode: "true"}
	pod.Spec.Tolerations = []corev1.Toleration{{Key: keys.CellNode, Operator: corev1.TolerationOpExists}}
	g.Eventually(func() error { return super.Create(ctx, pod) }).Should(Succeed())
	g.Eventually(read(ctx, super, pod)).Should(haveCondition("Ready", "True"))
	container := pod.Status.ContainerStatuses[0].ContainerID
	whoAmI := func() (string, error) {
		return super.kubectl(ctx, "exec", "-n", pod.Namespace, "own", "--", "sh", "-c", "cd /var/run/secrets/kubernetes.io/serviceaccount && "+curl+
			`--cacert ca.crt --header "Authorization: Bearer $(cat token)" https://kubernetes.default/api/v1/pods`)
	}
	g.Eventually(whoAmI).Should(ContainSubstring("system:serviceaccount:" + pod.Namespace + ":default"))

	g.Expect(super.kubectl(ctx, "delete", "pod", "-n", providerNamespace, "-l", keys.Leader+"="+names.CellNode)).To(ContainSubstring("deleted"))
	g.Eventually(whoAmI).Should(ContainSubstring("system:serviceaccount:"))
	g.Expect(read(ctx, super, pod)()).To(HaveField("Status.ContainerStatuses", ConsistOf(HaveField("ContainerID", container))))
	g.Expect(vmsOf(string(pod.UID))()).To(oneVM(ec2.Running))
}
