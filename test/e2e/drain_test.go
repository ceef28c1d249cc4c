//go:build e2e

package e2e

import (
	"context"
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

// It is not parallel, as it evicts whatever runs on the node, the provider included.
func TestASuperNodeIsDrainedWithinTheTenantsBudget(t *testing.T) {
	g, ctx := NewWithT(t), t.Context()
	var nodes corev1.NodeList
	g.Expect(super.List(ctx, &nodes, realNodes())).To(Succeed())
	g.Expect(len(nodes.Items)).To(BeNumerically(">=", 2), "the pods need another node to go to")
	node := nodes.Items[0].Name
	t.Cleanup(func() { undoDrain(g, nodes.Items) })

	// While the others are cordoned, all of a new tenant lands on the one node.
	setCordon(ctx, g, "cordon", nodes.Items[1:])
	subject, err := createTenant(ctx, superNamespace(t), "drained")
	g.Expect(err).NotTo(HaveOccurred())
	s := newSpace(t, subject)
	startDrainWorkloads(s)
	setCordon(ctx, g, "uncordon", nodes.Items[1:])

	var held corev1.PodList
	g.Expect(super.List(ctx, &held, client.MatchingFields{"spec.nodeName": node})).To(Succeed())
	own, system := subject.mapping.Namespace(s.namespace), subject.mapping.Namespace(metav1.NamespaceSystem)
	var evicted []types.UID
	for _, want := range []struct{ namespace, label, value string }{
		{own, "app", "web"}, {own, "app", "agent"}, {own, "app", "batch"}, {system, "k8s-app", "kube-dns"},
		{subject.meta.Namespace, keys.Component, names.APIServer}, {subject.meta.Namespace, keys.Component, names.ControllerManager},
	} {
		i := slices.IndexFunc(held.Items, func(p corev1.Pod) bool { return p.Namespace == want.namespace && p.Labels[want.label] == want.value })
		g.Expect(i).To(BeNumerically(">=", 0), "no %s pod on %s", want.value, node)
		evicted = append(evicted, held.Items[i].UID)
	}

	fewest := watchFewestServing(t, own, "app=web")
	// etcd stays, as its volume is on the node.
	g.Expect(super.kubectl(ctx, "drain", node, "--ignore-daemonsets", "--delete-emptydir-data", "--timeout=5m",
		"--pod-selector", keys.Component+"!="+names.Etcd)).To(ContainSubstring("drained"))
	g.Expect(fewest()).To(Equal(2), "of three pods, one at a time may be away")

	g.Expect(super.List(ctx, &held, client.MatchingFields{"spec.nodeName": node})).To(Succeed())
	g.Expect(held.Items).NotTo(ContainElement(HaveField("UID", BeElementOf(evicted))))
	for app, count := range map[string]int{"web": 3, "batch": 1} {
		g.Eventually(func() ([]corev1.Pod, error) {
			var pods corev1.PodList
			err := s.List(ctx, &pods, client.InNamespace(s.namespace), client.MatchingLabels{"app": app})
			return slices.DeleteFunc(pods.Items, func(p corev1.Pod) bool { return !isServing(&p) || p.Spec.NodeName == node }), err
		}).Should(HaveLen(count), app)
	}
}

// startDrainWorkloads runs a Deployment of three with a budget, a DaemonSet and a Job.
func startDrainWorkloads(s *space) {
	selector := func(app string) *metav1.LabelSelector {
		return &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}
	}
	template := func(app string) corev1.PodTemplateSpec {
		return corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: selector(app).MatchLabels}, Spec: podSpec(busybox, "")}
	}
	web := &appsv1.Deployment{ObjectMeta: s.named("web"), Spec: appsv1.DeploymentSpec{
		Replicas: new(int32(3)), Selector: selector("web"), Template: template("web"),
	}}
	budget := &policyv1.PodDisruptionBudget{ObjectMeta: s.named("web"), Spec: policyv1.PodDisruptionBudgetSpec{
		Selector: selector("web"), MaxUnavailable: new(intstr.FromInt32(1)),
	}}
	agent := &appsv1.DaemonSet{ObjectMeta: s.named("agent"), Spec: appsv1.DaemonSetSpec{Selector: selector("agent"), Template: template("agent")}}
	batch := &batchv1.Job{ObjectMeta: s.named("batch"), Spec: batchv1.JobSpec{Template: template("batch")}}
	batch.Spec.Template.Spec.RestartPolicy = corev1.RestartPolicyNever
	s.create(web, budget, agent, batch)

	s.Eventually(read(s.ctx, s, web)).Should(HaveField("Status.ReadyReplicas", BeEquivalentTo(3)))
	s.Eventually(read(s.ctx, s, agent)).Should(And(HaveField("Status.NumberReady", Not(BeZero())), HaveField("Status.NumberUnavailable", BeZero())))
	s.Eventually(read(s.ctx, s, batch)).Should(HaveField("Status.Ready", HaveValue(BeEquivalentTo(1))))
	s.Eventually(read(s.ctx, super, &policyv1.PodDisruptionBudget{ObjectMeta: s.copyMeta("web")})).
		Should(HaveField("Status.DisruptionsAllowed", BeEquivalentTo(1)))
}

// watchFewestServing follows every change of some super pods. The function that it returns ends that, and gives the
// fewest that served at any moment.
func watchFewestServing(t *testing.T, namespace, selector string) func() int {
	g, pods := NewWithT(t), super.api.CoreV1().Pods(namespace)
	list, err := pods.List(t.Context(), metav1.ListOptions{LabelSelector: selector})
	g.Expect(err).NotTo(HaveOccurred())
	changes, err := pods.Watch(t.Context(), metav1.ListOptions{LabelSelector: selector, ResourceVersion: list.ResourceVersion})
	g.Expect(err).NotTo(HaveOccurred())

	serving := sets.New[types.UID]()
	for _, pod := range list.Items {
		if isServing(&pod) {
			serving.Insert(pod.UID)
		}
	}
	result := make(chan int, 1)
	go func() {
		fewest := serving.Len()
		for change := range changes.ResultChan() {
			if pod, ok := change.Object.(*corev1.Pod); ok && change.Type != watch.Deleted && isServing(pod) {
				serving.Insert(pod.UID)
			} else if ok {
				fewest = min(fewest, serving.Delete(pod.UID).Len())
			}
		}
		result <- fewest
	}()
	return func() int {
		g.Expect(result).NotTo(Receive(), "the watch ended early")
		changes.Stop()
		return <-result
	}
}

func isServing(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

func setCordon(ctx context.Context, g *WithT, verb string, nodes []corev1.Node) {
	for _, node := range nodes {
		g.Expect(super.kubectl(ctx, verb, node.Name)).To(ContainSubstring(verb + "ed"))
	}
}

// undoDrain leaves the super cluster fit for the next test: every node in use, and all that was evicted running again.
func undoDrain(g *WithT, nodes []corev1.Node) {
	ctx := context.Background()
	setCordon(ctx, g, "uncordon", nodes)
	g.Eventually(func(g Gomega) {
		var deployments appsv1.DeploymentList
		var statefulSets appsv1.StatefulSetList
		g.Expect(super.List(ctx, &deployments)).To(Succeed())
		g.Expect(super.List(ctx, &statefulSets, client.HasLabels{keys.ControlPlane})).To(Succeed())
		for _, d := range deployments.Items {
			g.Expect(d.Status.UnavailableReplicas).To(BeZero(), "%s/%s", d.Namespace, d.Name)
		}
		for _, set := range statefulSets.Items {
			g.Expect(set.Status.ReadyReplicas).To(Equal(*set.Spec.Replicas), "%s/%s", set.Namespace, set.Name)
		}
	}).Should(Succeed())
}
