//go:build e2e

package e2e

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

// realNodes leaves out the cell node.
func realNodes() client.ListOption {
	return &client.ListOptions{Raw: &metav1.ListOptions{LabelSelector: "!" + keys.CellNode}}
}

func labelled(app string, spec corev1.PodSpec) (*metav1.LabelSelector, corev1.PodTemplateSpec) {
	labels := map[string]string{"app": app}
	return &metav1.LabelSelector{MatchLabels: labels}, corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: spec}
}

// allPods returns a function for Eventually that lists the namespace's pods.
func (s *space) allPods() func() ([]corev1.Pod, error) {
	return func() ([]corev1.Pod, error) {
		var pods corev1.PodList
		err := s.List(s.ctx, &pods, client.InNamespace(s.namespace))
		return pods.Items, err
	}
}

func TestADaemonSetRunsOnEveryNode(t *testing.T) {
	t.Parallel()
	red, _ := sharedTenants(t)
	s := newSpace(t, red)
	selector, template := labelled("agent", podSpec(busybox, ""))
	s.create(&appsv1.DaemonSet{ObjectMeta: s.named("agent"), Spec: appsv1.DaemonSetSpec{Selector: selector, Template: template}})

	var nodes corev1.NodeList
	s.Expect(super.List(s.ctx, &nodes, realNodes())).To(Succeed())
	var each []OmegaMatcher
	for _, node := range nodes.Items {
		each = append(each, And(HaveField("Spec.NodeName", node.Name), haveCondition("Ready", "True")))
	}
	s.Eventually(s.allPods()).Should(ConsistOf(each))
}

func TestAFinishedJobStaysFinishedWithoutItsCopy(t *testing.T) {
	t.Parallel()
	red, _ := sharedTenants(t)
	s := newSpace(t, red)
	_, template := labelled("report", podSpec(busybox, "exit 0"))
	template.Spec.RestartPolicy = corev1.RestartPolicyNever
	s.create(&batchv1.CronJob{ObjectMeta: s.named("report"), Spec: batchv1.CronJobSpec{
		Schedule: "@yearly", JobTemplate: batchv1.JobTemplateSpec{Spec: batchv1.JobSpec{Template: template}},
	}})
	s.Expect(s.kubectl(s.ctx, "create", "job", "now", "--from=cronjob/report", "-n", s.namespace)).To(ContainSubstring("created"))
	job := &batchv1.Job{ObjectMeta: s.named("now")}
	s.Eventually(read(s.ctx, s, job)).Should(haveCondition("Complete", "True"))

	inSuper := s.copyMeta("").Namespace
	s.Expect(super.DeleteAllOf(s.ctx, &corev1.Pod{}, client.InNamespace(inSuper))).To(Succeed())
	copies := func() (string, error) { return super.kubectl(s.ctx, "get", "pods", "-n", inSuper, "-o", "name") }
	s.Eventually(copies).Should(BeEmpty())
	s.Consistently(copies, "2s", "500ms").Should(BeEmpty())
	s.Expect(s.allPods()()).To(ConsistOf(HaveField("Status.Phase", corev1.PodSucceeded)))
}

func TestAPodSeesOnlyTheTenantsNames(t *testing.T) {
	t.Parallel()
	_, blue := sharedTenants(t)
	s := newSpace(t, blue)
	selector := map[string]string{"app": "db"}
	linked := &corev1.Service{ObjectMeta: s.named("cache"), Spec: corev1.ServiceSpec{Selector: selector, Ports: []corev1.ServicePort{{Port: 6379}}}}
	s.create(linked,
		&corev1.Service{ObjectMeta: s.named("peers"), Spec: corev1.ServiceSpec{Selector: selector, ClusterIP: corev1.ClusterIPNone}},
		&corev1.ConfigMap{ObjectMeta: s.named("overrides"), Data: map[string]string{"KUBERNETES_SERVICE_PORT_HTTPS": "mine"}},
	)
	field := func(path string) *corev1.ObjectFieldSelector { return &corev1.ObjectFieldSelector{FieldPath: path} }
	pod := s.pod("db-0", agnhost, "")
	pod.Labels, pod.Annotations = selector, map[string]string{"note": `a "quoted" $(HOME)`}
	pod.Spec.Hostname, pod.Spec.Subdomain = "db-0", "peers"
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: "info", VolumeSource: corev1.VolumeSource{DownwardAPI: &corev1.DownwardAPIVolumeSource{
		Items: []corev1.DownwardAPIVolumeFile{{Path: "labels", FieldRef: field("metadata.labels")}, {Path: "uid", FieldRef: field("metadata.uid")}},
	}}})
	main := &pod.Spec.Containers[0]
	main.VolumeMounts = append(main.VolumeMounts, corev1.VolumeMount{Name: "info", MountPath: "/info"})
	main.EnvFrom = []corev1.EnvFromSource{{ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: "overrides"}}}}
	main.Env = []corev1.EnvVar{
		{Name: "NAMESPACE", ValueFrom: &corev1.EnvVarSource{FieldRef: field("metadata.namespace")}},
		{Name: "ACCOUNT", ValueFrom: &corev1.EnvVarSource{FieldRef: field("spec.serviceAccountName")}},
		{Name: "NOTE", ValueFrom: &corev1.EnvVarSource{FieldRef: field("metadata.annotations['note']")}},
		{Name: "CACHE", Value: "$(CACHE_SERVICE_HOST):$(CACHE_SERVICE_PORT)"},
	}
	s.start(pod)
	s.Expect(pod.Status.InitContainerStatuses).To(BeEmpty())

	fqdn := fmt.Sprintf("db-0.peers.%s.svc.cluster.local", s.namespace)
	for script, want := range map[string]string{
		`echo "$NAMESPACE $ACCOUNT $NOTE"`:                            s.namespace + ` default a "quoted" $(HOME)` + "\n",
		`echo "$CACHE $KUBERNETES_SERVICE_PORT_HTTPS"`:                linked.Spec.ClusterIP + ":6379 mine\n",
		"cat /info/labels /info/uid":                                  `app="db"` + string(pod.UID),
		"cat /var/run/secrets/kubernetes.io/serviceaccount/namespace": s.namespace,
		"hostname -f":        fqdn + "\n",
		"dig +short " + fqdn: pod.Status.PodIP + "\n",
	} {
		s.Eventually(s.sh("db-0", script)).Should(Equal(want), script)
	}
	s.Expect(s.sh("db-0", "env; cat /etc/hosts /etc/resolv.conf")()).NotTo(ContainSubstring(s.copyMeta("").Namespace))
}
