//go:build e2e && targets

package e2e

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/targetcluster"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/topology"
)

// multiClusterSpace is a namespace of a tenant that may use the target.
type multiClusterSpace struct {
	*space
	target targetCluster
}

// TestTargets needs `bin/sandbox up --targets 1`. Its parts are not parallel, as they fill, cut off and drain the target.
func TestTargets(t *testing.T) {
	g, ctx, namespace, all := NewWithT(t), t.Context(), superNamespace(t), targetClusters(t)
	g.Expect(all).To(HaveLen(1), "run: bin/sandbox up --targets 1")
	target, profile := all[0], spreading(t, namespace)
	var wide, next *tenant
	var group errgroup.Group
	for name, into := range map[string]**tenant{"wide": &wide, "next": &next} {
		group.Go(func() (err error) {
			*into, err = createTenant(ctx, namespace, name, "--profile="+map[string]string{"wide": profile.Name, "next": infrav1.DefaultProfile}[name])
			return err
		})
	}
	g.Expect(group.Wait()).To(Succeed())
	part := func(name string, in *tenant, test func(*testing.T, multiClusterSpace)) {
		t.Run(name, func(t *testing.T) {
			t.Cleanup(func() {
				if t.Failed() {
					target.show(t, "get", "pods,services,endpointslices,events", "-A", "-o", "wide")
				}
			})
			test(t, multiClusterSpace{newSpace(t, in), target})
		})
	}
	part("a Deployment answers through one Service", wide, oneService)
	part("a pod works as at home", wide, asAtHome)
	part("the boundaries hold", wide, func(t *testing.T, r multiClusterSpace) { r.keptApart(multiClusterSpace{newSpace(t, next), target}) })
	part("pods that share a claim stay with it", wide, sharedClaim)
	part("a full cluster spills over", next, spillOver)
	part("a partition heals", wide, partitioned)
	part("a drain keeps to the budget", wide, drained)
	part("a deleted tenant leaves nothing", wide, func(_ *testing.T, r multiClusterSpace) {
		s := &space{WithT: r.WithT, tenant: next, ctx: r.ctx, namespace: metav1.NamespaceDefault}
		s.start(r.there(s.pod("last", busybox, "")))
		r.Expect(deleteTenant(r.ctx, namespace, "next")).To(Succeed())
		r.Expect(target.kubectl(r.ctx, "get", "namespaces", "-o", "name", "-l", keys.Tenant+"="+next.mapping.ID)).To(BeEmpty())
	})
}

func (r multiClusterSpace) there(pod *corev1.Pod) *corev1.Pod {
	return placed(pod, targetcluster.Placement(r.target.name))
}

func placed(pod *corev1.Pod, placement string) *corev1.Pod {
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, keys.Placement, placement)
	return pod
}

func (r multiClusterSpace) targetNode() string { return r.target.name + ".node-1" }

// serving returns a function for Eventually that counts the ready pods at home and in the target.
func (r multiClusterSpace) serving() func() ([2]int, error) {
	return func() (counts [2]int, err error) {
		pods, err := r.allPods()()
		for _, pod := range pods {
			if isServing(&pod) && pod.DeletionTimestamp == nil {
				counts[strings.Count(pod.Spec.NodeName, r.targetNode())]++
			}
		}
		return counts, err
	}
}

// copies returns a function for Eventually that lists the originals' UIDs of the pods in both clusters.
func (r multiClusterSpace) copies() func() ([]types.UID, error) {
	return func() (uids []types.UID, err error) {
		for _, c := range []*cluster{super, r.target.cluster} {
			var pods corev1.PodList
			err = errors.Join(err, c.List(r.ctx, &pods, client.InNamespace(r.mapping.Namespace(r.namespace))))
			for _, pod := range pods.Items {
				uids = append(uids, types.UID(pod.Annotations[keys.UID]))
			}
		}
		return uids, err
	}
}

// web makes a Deployment and its Service, and returns its pods when two are ready in each cluster.
func (r multiClusterSpace) web(spec corev1.PodSpec) (pods []corev1.Pod, service *corev1.Service) {
	r.THelper()
	selector, template := labelled("web", spec)
	service = &corev1.Service{ObjectMeta: r.named("web"), Spec: corev1.ServiceSpec{
		Selector: selector.MatchLabels, Ports: []corev1.ServicePort{{Port: 80, TargetPort: intstr.FromInt32(8080)}},
	}}
	r.create(service, &appsv1.Deployment{ObjectMeta: r.named("web"), Spec: appsv1.DeploymentSpec{Replicas: new(int32(4)), Selector: selector, Template: template}})
	r.Eventually(r.serving()).Should(Equal([2]int{2, 2}))
	pods, err := r.allPods()()
	r.Expect(err).NotTo(HaveOccurred())
	slices.SortFunc(pods, func(a, b corev1.Pod) int { return cmp.Compare(a.Spec.NodeName, b.Spec.NodeName) })
	return pods, service
}

// answers returns a function for Eventually that gives the pods that 40 calls reach. One that fails is an error.
func (r multiClusterSpace) answers(from, host string) func() ([]string, error) {
	return func() ([]string, error) {
		out, err := r.sh(from, "for i in $(seq 40); do curl -sS -m 2 http://"+host+"/hostname || exit; echo; done")()
		return sets.List(sets.New(strings.Fields(out)...)), err
	}
}

func namesOf(pods []corev1.Pod) (names []string) {
	for _, pod := range pods {
		names = append(names, pod.Name)
	}
	return names
}

func oneService(_ *testing.T, r multiClusterSpace) {
	pods, service := r.web(podSpec(agnhost, webServer))
	for _, caller := range []*corev1.Pod{placed(r.pod("near", agnhost, ""), "super"), r.there(r.pod("far", agnhost, ""))} {
		r.start(caller)
		for _, host := range []string{"web", service.Spec.ClusterIP} {
			r.Eventually(r.answers(caller.Name, host)).Should(ConsistOf(namesOf(pods)), "from %s to %s", caller.Name, host)
		}
	}
	// The API server dials pods for webhooks, as it does here.
	r.Eventually(r.api.CoreV1().Pods(r.namespace).ProxyGet("http", pods[3].Name, "8080", "hostname", nil).DoRaw).WithContext(r.ctx).Should(BeEquivalentTo(pods[3].Name))

	r.createNetworkPolicy("only-far", `{podSelector: {matchLabels: {app: web}}, ingress: [{from: [{podSelector: {matchLabels: {role: caller}}}]}]}`)
	for _, caller := range []string{"near", "far"} {
		for _, pod := range []corev1.Pod{pods[0], pods[3]} {
			r.Eventually(r.connects(caller, pod.Status.PodIP+":8080")).Should(BeFalse(), "from %s to %s", caller, pod.Spec.NodeName)
		}
		r.Expect(r.kubectl(r.ctx, "label", "-n", r.namespace, "pod", caller, "role=caller")).To(ContainSubstring("labeled"))
		r.Eventually(r.answers(caller, "web")).Should(ConsistOf(namesOf(pods)))
	}
}

func asAtHome(_ *testing.T, r multiClusterSpace) {
	database := r.plainService("database")
	r.create(database, &corev1.Secret{ObjectMeta: r.named("used"), StringData: map[string]string{"WORD": "open"}}, &corev1.Secret{ObjectMeta: r.named("unused")})
	pod := r.there(r.pod("worker", agnhost, `echo "$WORD $NODE $DATABASE_SERVICE_HOST"`))
	pod.Spec.Containers[0].EnvFrom = []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: "used"}}}}
	pod.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "NODE", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "spec.nodeName"}}}}
	r.Expect(r.start(pod).Spec.NodeName).To(Equal(r.targetNode()))
	r.Eventually(r.logs("worker", corev1.PodLogOptions{})).Should(Equal("open " + r.targetNode() + " " + database.Spec.ClusterIP + "\n"))
	r.Eventually(r.events(pod)).Should(ContainElement(HaveField("Message", HaveSuffix(r.namespace+"/worker to "+r.targetNode()))))
	for _, host := range []string{"$KUBERNETES_SERVICE_HOST", "kubernetes.default.svc"} {
		r.Expect(r.sh("worker", `cd /var/run/secrets/kubernetes.io/serviceaccount; curl -sS -m 5 --cacert ca.crt -H "Authorization: Bearer $(cat token)" `+
			`-H Content-Type:application/json -d {} https://`+host+`/apis/authentication.k8s.io/v1/selfsubjectreviews`)()).
			To(And(ContainSubstring("system:serviceaccount:"+r.namespace+":default"), ContainSubstring(r.targetNode())))
	}
	r.Expect(r.kubectl(r.ctx, "get", "--raw", "/api/v1/nodes/"+r.targetNode()+"/proxy/pods?node="+r.targetNode())).To(ContainSubstring(`"worker"`))
	r.Expect(r.target.kubectl(r.ctx, "get", "secrets", "-n", r.copyMeta("").Namespace, "-o", "name")).To(And(ContainSubstring("/used"), Not(ContainSubstring("unused"))))
	r.Expect(super.kubectl(r.ctx, "get", "secrets", "-n", r.copyMeta("").Namespace, "-o", "name")).NotTo(ContainSubstring("used"))
	r.Expect(super.kubectl(r.ctx, "nested", "why", r.meta.Name, r.namespace+"/worker", "-n", r.meta.Namespace)).To(And(ContainSubstring(r.target.name), ContainSubstring("Nothing holds it")))

	view, err := read(r.ctx, r, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: r.targetNode()}})()
	r.Expect(view, err).To(HaveField("Labels", HaveKeyWithValue(keys.Target, r.target.name)))
	r.Expect(read(r.ctx, r.target, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node-1"}})()).To(HaveField("Status.Allocatable", Equal(view.Status.Allocatable)))

	job := &batchv1.Job{ObjectMeta: r.named("once")}
	job.Spec.Template.Spec = corev1.PodSpec{
		RestartPolicy: corev1.RestartPolicyNever, NodeSelector: map[string]string{keys.Target: r.target.name},
		Containers: []corev1.Container{{Name: "main", Image: busybox, Command: []string{"true"}}},
	}
	selector, template := labelled("daemon", podSpec(busybox, ""))
	daemons := &appsv1.DaemonSet{ObjectMeta: r.named("daemon"), Spec: appsv1.DaemonSetSpec{Selector: selector, Template: template}}
	r.create(job, daemons)
	r.Eventually(read(r.ctx, r, job)).Should(haveCondition("Complete", "True"))
	r.Eventually(read(r.ctx, r, daemons)).Should(HaveField("Status.NumberReady", BeEquivalentTo(len(topology.Nodes)+1)))
}

func (r multiClusterSpace) keptApart(neighbour multiClusterSpace) {
	near, distant := neighbour.start(placed(neighbour.pod("near", agnhost, webServer), "super")), neighbour.start(r.there(neighbour.pod("far", agnhost, webServer)))
	r.start(placed(r.pod("near", agnhost, ""), "super"))
	r.start(r.there(r.pod("far", agnhost, "")))
	// Each pod is open to its own tenant, so the refusals come from the isolation policies.
	r.Eventually(neighbour.connects("near", distant.Status.PodIP+":8080")).Should(BeTrue())
	r.Eventually(neighbour.connects("far", near.Status.PodIP+":8080")).Should(BeTrue())
	r.createNetworkPolicy("everything", `{podSelector: {}, policyTypes: [Egress], egress: [{}, {to: [{ipBlock: {cidr: 0.0.0.0/0}}]}]}`)
	there := topology.Named(r.target.name)
	for _, from := range []string{"near", "far"} {
		for _, to := range []string{
			near.Status.PodIP + ":8080", distant.Status.PodIP + ":8080", topology.APIServer.String(), there.APIServer.String(),
			there.Nodes[0].IP.String() + ":10250", topology.Nodes[0].IP.String() + ":10250",
		} {
			r.Expect(r.connects(from, to)()).To(BeFalse(), "from %s to %s", from, to)
		}
	}
	privileged := r.there(r.pod("root", busybox, ""))
	privileged.Spec.HostPID = true
	r.create(privileged)
	r.Eventually(read(r.ctx, r, privileged)).Should(haveCondition("PodScheduled", "False", HaveField("Message", ContainSubstring("PodSecurity"))))
}

func sharedClaim(_ *testing.T, r multiClusterSpace) {
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: r.named("data"), Spec: smallClaim()}
	user := func(name, script string) *corev1.Pod {
		pod := r.pod(name, busybox, script)
		pod.Spec.Volumes[0].VolumeSource = corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name}}
		return pod
	}
	r.create(claim)
	r.Eventually(read(r.ctx, super, &corev1.PersistentVolumeClaim{ObjectMeta: r.copyMeta("data")})).ShouldNot(BeNil())
	r.start(r.there(user("writer", "echo kept > /scratch/word")))
	for _, name := range []string{"first", "second"} {
		r.Expect(r.start(user(name, "")).Spec.NodeName).To(Equal(r.targetNode()))
		r.Expect(r.sh(name, "cat /scratch/word")()).To(Equal("kept\n"))
	}
	_, volume := r.awaitBound("data")
	r.Expect(volume.Spec.NodeAffinity.Required.NodeSelectorTerms[0].MatchExpressions[0].Values).To(ConsistOf(r.targetNode()))
	torn := placed(user("torn", ""), "super")
	r.create(torn)
	r.Eventually(read(r.ctx, r, torn)).Should(haveCondition("PodScheduled", "False", HaveField("Message", ContainSubstring(`its claim "data" is in target/`))))
}

func spillOver(t *testing.T, r multiClusterSpace) {
	// Each node has room for one, however large the machine is.
	const slot = "example.com/slot"
	offer := func(ctx context.Context, amount string) {
		for c, nodes := range map[*cluster][]topology.Node{super: topology.Nodes, r.target.cluster: topology.Named(r.target.name).Nodes} {
			for _, node := range nodes {
				patch := fmt.Appendf(nil, `{"status": {"capacity": {%q: %s}, "allocatable": {%[1]q: %[2]s}}}`, slot, amount)
				r.Expect(c.Status().Patch(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node.Name}}, client.RawPatch(types.MergePatchType, patch))).To(Succeed())
			}
		}
	}
	offer(r.ctx, "1")
	t.Cleanup(func() { offer(context.Background(), "null") })
	large := func(name string) *corev1.Pod {
		pod := r.pod(name, busybox, "")
		pod.Spec.Containers[0].Resources.Limits = corev1.ResourceList{slot: resource.MustParse("1")}
		return pod
	}
	first := r.start(large("first"))
	r.start(large("second"))
	r.Expect(r.serving()()).To(Equal([2]int{2, 0}))
	r.Expect(r.start(large("third")).Spec.NodeName).To(Equal(r.targetNode()))

	fourth := large("fourth")
	r.create(fourth)
	r.Eventually(read(r.ctx, r, fourth)).Should(haveCondition("PodScheduled", "False", HaveField("Message", MatchRegexp("^target/.*Insufficient "+slot))))
	r.Expect(r.Delete(r.ctx, first)).To(Succeed())
	r.awaitReady(fourth)
	r.Expect(fourth.Spec.NodeName).To(Equal(first.Spec.NodeName))
	r.Eventually(r.copies()).Should(HaveLen(3))
}

func partitioned(t *testing.T, r multiClusterSpace) {
	r.Expect(r.target.set(r.ctx, `{"graceSeconds": 10}`)).To(Succeed())
	t.Cleanup(func() {
		r.Expect(errors.Join(r.target.cutOff(false), r.target.set(context.Background(), `{"graceSeconds": null}`))).To(Succeed())
	})
	spec := podSpec(agnhost, webServer)
	spec.Tolerations = []corev1.Toleration{{Key: corev1.TaintNodeUnreachable, Operator: corev1.TolerationOpExists, TolerationSeconds: new(int64(2)), Effect: corev1.TaintEffectNoExecute}}
	before, _ := r.web(spec)
	patient := r.start(r.there(r.pod("patient", busybox, "")))
	view := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: r.targetNode()}}

	r.Expect(r.target.cutOff(true)).To(Succeed())
	r.Eventually(read(r.ctx, r, view)).Should(haveCondition("Ready", "Unknown"))
	r.Eventually(r.serving()).Should(Equal([2]int{4, 0}))
	r.Eventually(r.answers(before[0].Name, "web")).Should(HaveLen(4))
	r.Eventually(super.kubectl).WithArguments(r.ctx, "get", "targets", "--no-headers").Should(MatchRegexp(r.target.name + " +False"))
	// Nothing has been deleted there, and a restart does not change that.
	r.Expect(super.kubectl(r.ctx, "delete", "pods", "-n", providerNamespace, "-l", "app.kubernetes.io/name="+names.Syncer)).To(ContainSubstring("deleted"))
	r.start(r.pod("meanwhile", busybox, ""))
	r.Expect(r.copies()()).To(And(HaveLen(8), ContainElements(before[2].UID, before[3].UID, patient.UID)))
	r.Expect(read(r.ctx, r, patient)()).To(And(haveCondition("Ready", "False"), HaveField("DeletionTimestamp", BeNil())))

	r.Expect(r.target.cutOff(false)).To(Succeed())
	r.Eventually(read(r.ctx, r, view)).Should(And(haveCondition("Ready", "True"), HaveField("Spec.Taints", BeEmpty())))
	r.Eventually(r.allPods()).Should(And(HaveLen(6), HaveEach(haveCondition("Ready", "True"))))
	after, err := r.allPods()()
	r.Expect(after, err).To(ContainElement(And(HaveField("UID", patient.UID), HaveField("Status.ContainerStatuses", ConsistOf(HaveField("RestartCount", BeZero()))))))
	var uids []types.UID
	for _, pod := range after {
		uids = append(uids, pod.UID)
	}
	r.Eventually(r.copies()).Should(ConsistOf(uids))
	r.Eventually(super.kubectl).WithArguments(r.ctx, "get", "targets", "--no-headers").Should(MatchRegexp(r.target.name + " +True"))
}

func drained(t *testing.T, r multiClusterSpace) {
	t.Cleanup(func() {
		r.Expect(super.kubectl(context.Background(), "nested", "target", "drain", r.target.name, "--undo", "--wait")).To(ContainSubstring("takes pods"))
	})
	_, service := r.web(podSpec(agnhost, webServer))
	budget := &policyv1.PodDisruptionBudget{ObjectMeta: r.named("web"), Spec: policyv1.PodDisruptionBudgetSpec{
		Selector: &metav1.LabelSelector{MatchLabels: service.Spec.Selector}, MinAvailable: new(intstr.FromInt32(4)),
	}}
	r.create(budget)
	r.Eventually(read(r.ctx, r, budget)).Should(HaveField("Status.CurrentHealthy", BeEquivalentTo(4)))
	r.Expect(super.kubectl(r.ctx, "nested", "target", "drain", r.target.name)).To(ContainSubstring("being drained"))
	r.Eventually(read(r.ctx, r, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: r.targetNode()}})).Should(HaveField("Spec.Unschedulable", true))
	r.Consistently(r.serving(), 5*time.Second).Should(Equal([2]int{2, 2}))

	r.Expect(r.Patch(r.ctx, budget, client.RawPatch(types.MergePatchType, []byte(`{"spec": {"minAvailable": 3}}`)))).To(Succeed())
	least := 4
	r.Eventually(func() ([2]int, error) {
		counts, err := r.serving()()
		least = min(least, counts[0]+counts[1])
		return counts, err
	}).WithPolling(50 * time.Millisecond).Should(Equal([2]int{4, 0}))
	r.Expect(least).To(Equal(3))
	r.Expect(super.kubectl(r.ctx, "nested", "target", "drain", r.target.name, "--wait")).To(ContainSubstring("being drained"))
	r.Eventually(r.target.kubectl).WithArguments(r.ctx, "get", "namespaces", "-o", "name", "-l", keys.Tenant).Should(BeEmpty())
}
