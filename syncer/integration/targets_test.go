package integration

import (
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
)

// One test, as each target is an API server. It is not parallel, as every tenant would hear of them.
func TestTargets(t *testing.T) {
	long := strings.Repeat("n", 60)
	east, island := newTarget(t, "east", "10.1.0.0/24", true, "node-1", long+"-a", long+"-b"), newTarget(t, "island", "10.2.0.0/24", false, "node-1")
	own := ownTenant(t, infrav1.TenantProfileSpec{
		Placement: infrav1.PlacementPolicy{Allowed: []infrav1.Placement{infrav1.PlaceBurst}, BurstAfterSeconds: new(int32(0)),
			Targets: infrav1.TargetPolicy{Names: []string{"island", "*"}, MoveAfterSeconds: 1}},
		Classes: infrav1.Classes{Storage: infrav1.Patterns{"*"}, Ingress: infrav1.Patterns{"*"}, Runtime: infrav1.Patterns{"*"}},
		Quota:   corev1.ResourceList{"requests.cpu": resource.MustParse("3")},
	})
	first := newSpace(t, own)
	await[*corev1.Node](first.inTenant, "east.node-1")
	await[*corev1.Node](first.inTenant, "island.node-1")
	run := func(name string, test func(s *space, east, island *target)) {
		t.Run(name, func(t *testing.T) { test(newSpace(t, own), east, island) })
	}
	run("long names stay apart, and selectors find their nodes", targetNames)
	run("a pod that cannot go says why", targetRefusals)
	run("a pod tries each cluster in turn, and then a cell", targetTour)
	run("quota counts every cluster", targetQuota)
	run("a Service that is not routed stays local, and says so", targetUnrouted)

	// What has to wait for one target runs beside what needs only the other.
	var waiting sync.WaitGroup
	waiting.Go(func() { run("a target that cannot be watched or listed is lost", targetUnlisted) })
	run("only what a pod needs follows it", targetFollowers)
	run("a claim's data is never given up", targetClaims)
	run("a target that fails a pod says so, and passes it on", targetFailure)
	run("a changed Secret needs no restart", targetRenewal)
	waiting.Wait()
	waiting.Go(func() {
		t.Run("a target that hangs on a pod says so", func(t *testing.T) { targetHang(t, newSpace(t, own), island) })
	})
	run("a silent target stalls no other, and its removal frees its pods", targetLoss)
	waiting.Wait()

	run("a tenant that may no longer use a target sends nothing, and leaves", targetLeaving)
}

func targetNames(s *space, east, _ *target) {
	long, hostnames := strings.Repeat("n", 60), sets.New[string]()
	for _, name := range []string{long + "-a", long + "-b"} {
		hostname := await[*corev1.Node](s.inTenant, "east."+name).Labels[corev1.LabelHostname]
		hostnames.Insert(hostname)
		pod := s.pod(name)
		pod.Spec.NodeSelector = map[string]string{corev1.LabelHostname: hostname, keys.Target: "east"}
		s.inTenant.create(pod)
		copied := await[*corev1.Pod](s.in(east).inSuper, name)
		var nodes corev1.NodeList
		s.Expect(east.List(s.ctx, &nodes)).To(Succeed())
		for _, node := range nodes.Items {
			s.Expect(nodeaffinity.GetRequiredNodeAffinity(copied).Match(&node)).To(Equal(node.Name == name), node.Name)
		}
	}
	s.Expect(hostnames).To(HaveLen(2))

	s.in(east).inSuper.create(&nodev1.RuntimeClass{ObjectMeta: metav1.ObjectMeta{Name: "gpu"}, Handler: "gpu"})
	await[*nodev1.RuntimeClass](s.inTenant, "gpu")
	pod := s.pod("trainer")
	pod.Spec.RuntimeClassName = new("gpu")
	s.Eventually(func() error { return s.inTenant.Create(s.ctx, pod) }).Should(Succeed())
	await[*corev1.Pod](s.in(east).inSuper, "trainer")
}

func targetRefusals(s *space, east, _ *target) {
	s.inTenant.create(s.placed("lost", "target/nowhere"))
	await[*corev1.Pod](s.inTenant, "lost", podRefused(`no target "nowhere"`))

	// Neither the annotation, a node's name nor a forged trail gets round the profile.
	other := &space{WithT: s.WithT, tenant: hardened, ctx: s.ctx, inTenant: side{hardened, s.WithT, s.ctx, metav1.NamespaceDefault}}
	asking, naming, forging := other.placed("asking", "target/east"), other.pod("naming"), other.placed("forging", "target/east")
	naming.Spec.NodeName = "east.node-1"
	forging.Spec.ImagePullSecrets = []corev1.LocalObjectReference{{Name: "smuggled"}}
	other.inTenant.create(&corev1.Secret{ObjectMeta: other.inTenant.named("smuggled")}, asking, naming, forging)
	other.sendTo(east, "forging", time.Now())
	s.Consistently(absent[*corev1.Namespace](s.in(east).inSuper, hardened.Namespace(metav1.NamespaceDefault))).Should(BeTrue())
	for _, pod := range []*corev1.Pod{asking, naming, forging} {
		await[*corev1.Pod](other.inTenant, pod.Name, podRefused(`no target "east"`))
		other.inTenant.remove(pod, client.GracePeriodSeconds(0))
	}
	s.Expect(absent[*corev1.Node](other.inTenant, "east.node-1")()).To(BeTrue())
}

func targetTour(s *space, east, island *target) {
	s.inTenant.create(s.placed("batch", "burst"))
	toleratesCells := HaveField("Spec.Tolerations", ContainElement(HaveField("Key", keys.CellNode)))
	tour := []*space{s, s.in(island), s.in(east)}
	for i, here := range tour {
		await[*corev1.Pod](here.inSuper, "batch", Not(toleratesCells))
		for j, other := range tour {
			s.Expect(absent[*corev1.Pod](other.inSuper, "batch")()).To(Equal(i != j))
		}
		here.noRoom("batch")
		s.Eventually(absent[*corev1.Pod](here.inSuper, "batch")).Should(BeTrue())
	}
	s.noRoom("batch")
	await[*corev1.Pod](s.inSuper, "batch", toleratesCells)
	await[*corev1.Pod](s.inTenant, "batch", podCondition(keys.Placed, HaveField("Message", "target/island, target/east, super")))
}

func targetQuota(s *space, east, _ *target) {
	sized := func(name, placement string) *corev1.Pod {
		pod := s.placed(name, placement)
		pod.Spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("2")}
		return pod
	}
	first := sized("first", "target/east")
	s.inTenant.create(first)
	await[*corev1.Pod](s.in(east).inSuper, "first")
	s.inTenant.create(sized("second", "super"))
	await[*corev1.Pod](s.inTenant, "second", podRefused("exceeded the quota"))
	// No moment of a restart, or of a change of token, lets it through.
	s.Expect(running.stop()).To(Succeed())
	east.Cut(true)
	s.Expect(running.start()).To(Succeed())
	await[*corev1.Pod](s.inTenant, "second", podWaits(ContainSubstring("waiting to hear from the target")))
	await[*corev1.Pod](s.inTenant, "first", podWaits(Equal(`The target "east" does not answer`)))
	east.Cut(false)
	await[*corev1.Pod](s.inTenant, "second", podRefused("exceeded the quota"))
	east.renew()
	s.Consistently(absent[*corev1.Pod](s.inSuper, "second"), 4*quiet).Should(BeTrue())
	s.inTenant.remove(first)
	await[*corev1.Pod](s.inSuper, "second")
}

func (s *space) backed(name string) *corev1.Service {
	service := netService(s.inTenant, name)
	service.Spec.Selector = map[string]string{"app": name}
	s.inTenant.create(service)
	return service
}

func targetFollowers(s *space, east, _ *target) {
	there := s.in(east)
	class := func() *networkingv1.IngressClass {
		return &networkingv1.IngressClass{ObjectMeta: metav1.ObjectMeta{Name: s.inTenant.namespace}, Spec: networkingv1.IngressClassSpec{Controller: "example.com/ingress"}}
	}
	s.inSuper.create(class())
	there.inSuper.create(class())
	for _, name := range []string{"web", "other"} {
		s.backed(name)
		selector := metav1.LabelSelector{MatchLabels: map[string]string{"app": name}}
		backend := networkingv1.IngressBackend{Service: &networkingv1.IngressServiceBackend{Name: name, Port: networkingv1.ServiceBackendPort{Number: 80}}}
		s.inTenant.create(
			&networkingv1.NetworkPolicy{ObjectMeta: s.inTenant.named(name), Spec: networkingv1.NetworkPolicySpec{PodSelector: selector}},
			&policyv1.PodDisruptionBudget{ObjectMeta: s.inTenant.named(name), Spec: policyv1.PodDisruptionBudgetSpec{Selector: &selector, MinAvailable: new(intstr.FromInt32(2))}},
			&networkingv1.Ingress{ObjectMeta: s.inTenant.named(name), Spec: networkingv1.IngressSpec{IngressClassName: &s.inTenant.namespace, Rules: []networkingv1.IngressRule{{
				Host: name + "." + s.inTenant.namespace + ".example", IngressRuleValue: networkingv1.IngressRuleValue{HTTP: &networkingv1.HTTPIngressRuleValue{
					Paths: []networkingv1.HTTPIngressPath{{Path: "/", PathType: new(networkingv1.PathTypePrefix), Backend: backend}},
				}},
			}}}},
		)
	}
	far, near := s.placed("far", "target/east"), s.placed("near", "super")
	far.Labels, near.Labels = map[string]string{"app": "web"}, map[string]string{"app": "web"}
	there.run(far, "10.9.0.1")
	s.run(near, "10.8.0.1")
	await[*networkingv1.Ingress](there.inSuper, "web")
	await[*networkingv1.NetworkPolicy](there.inSuper, "web")
	// Each cluster counts on the pod that the other has.
	for _, side := range []side{s.inSuper, there.inSuper} {
		await[*policyv1.PodDisruptionBudget](side, "web", HaveField("Spec.MinAvailable.IntVal", BeEquivalentTo(1)))
	}
	s.Expect(absent[*networkingv1.Ingress](there.inSuper, "other")()).To(BeTrue())
	s.Expect(absent[*networkingv1.NetworkPolicy](there.inSuper, "other")()).To(BeTrue())
	s.Expect(absent[*policyv1.PodDisruptionBudget](there.inSuper, "other")()).To(BeTrue())

	// The tenant's word about an address is not taken.
	slice := netSlice(s.inTenant, "web-1", "web", "10.9.0.1", "10.8.0.1", "10.9.0.66")
	slice.Labels[discoveryv1.LabelManagedBy] = "endpointslice-controller.k8s.io"
	s.inTenant.create(slice)
	await[*discoveryv1.EndpointSlice](s.inSuper, "web-1", netLeadsTo("10.9.0.1"))
	await[*discoveryv1.EndpointSlice](there.inSuper, "web-1", netLeadsTo("10.8.0.1"))

	change(s.inTenant, "far", func(p *corev1.Pod) { p.Labels = nil })
	s.Eventually(absent[*networkingv1.Ingress](there.inSuper, "web")).Should(BeTrue())
}

func targetUnrouted(s *space, _, island *target) {
	there, web := s.in(island), s.backed("web")
	s.backed("other")
	pod := s.placed("web", "target/island")
	pod.Labels = web.Spec.Selector
	there.run(pod, "10.7.0.1")
	await[*corev1.Service](there.inSuper, "web", HaveField("Spec.ExternalIPs", ConsistOf(web.Spec.ClusterIP)))
	s.Eventually(s.warnings("web")).Should(ContainElements(ContainSubstring("only this Service's endpoints there"), ContainSubstring("the pod reaches only")))
	slice := netSlice(s.inTenant, "web-1", "web", "10.7.0.1")
	slice.Labels[discoveryv1.LabelManagedBy] = "endpointslice-controller.k8s.io"
	s.inTenant.create(slice)
	s.Consistently(absent[*discoveryv1.EndpointSlice](s.inSuper, "web-1")).Should(BeTrue())
	s.Expect(absent[*corev1.Service](there.inSuper, "other")()).To(BeTrue())

	system := there.inSuper
	system.namespace = s.tenant.Namespace(metav1.NamespaceSystem)
	await[*corev1.Service](system, mapping.Own("api"), HaveField("Spec.ExternalIPs", ConsistOf(s.tenant.address)))
}

func targetClaims(s *space, east, _ *target) {
	there := s.in(east)
	there.storageClass()
	s.inTenant.create(s.claim("data"))
	disk := there.provision("data", corev1.PersistentVolumeReclaimDelete)
	await[*corev1.PersistentVolume](s.inTenant, disk.Name, HaveField("Labels", HaveKeyWithValue(keys.Target, "east")))
	kept := await[volumeClaim](there.inSuper, "data")

	change(s.inTenant, "data", func(c volumeClaim) { delete(c.Annotations, keys.Target) })
	await[volumeClaim](s.inTenant, "data", HaveField("Annotations", HaveKeyWithValue(keys.Target, "east")), HaveField("Status.Phase", corev1.ClaimBound))
	s.inTenant.create(s.podWithClaim("user", "data"))
	await[*corev1.Pod](there.inSuper, "user")
	there.noRoom("user")
	s.Consistently(absent[*corev1.Pod](there.inSuper, "user"), 3*quiet).Should(BeFalse())
	s.Expect(get[volumeClaim](there.inSuper, "data")()).To(HaveField("UID", kept.UID))
	s.Expect(absent[volumeClaim](s.inSuper, "data")()).To(BeTrue())
}

func targetLeaving(s *space, _, island *target) {
	there := s.in(island)
	system := there.inSuper
	system.namespace = s.tenant.Namespace(metav1.NamespaceSystem)
	there.storageClass()
	claim := s.claim("data")
	claim.Namespace = metav1.NamespaceSystem
	s.inTenant.create(claim, s.placed("last", "target/island"))
	await[volumeClaim](system, "data")
	await[*corev1.Pod](there.inSuper, "last")

	s.changeProfile(func(p *infrav1.TenantProfileSpec) { p.Placement.Targets.Names = nil })
	await[*corev1.Pod](s.inTenant, "last", podRefused(`no target "island"`))
	var pods corev1.PodList
	s.Expect(s.inTenant.List(s.ctx, &pods)).To(Succeed())
	for _, pod := range pods.Items {
		s.Expect(client.IgnoreNotFound(s.inTenant.Delete(s.ctx, &pod, client.GracePeriodSeconds(0)))).To(Succeed())
	}
	s.Eventually(func() ([]corev1.Pod, error) {
		err := island.List(s.ctx, &pods)
		for _, pod := range pods.Items {
			err = errors.Join(err, island.Delete(s.ctx, &pod, client.GracePeriodSeconds(0)))
		}
		return pods.Items, err
	}).Should(BeEmpty())

	// The claim keeps the namespaces that are there. Nothing more goes into them, and no other is made.
	forging := s.placed("forging", "target/island")
	forging.Spec.ImagePullSecrets = []corev1.LocalObjectReference{{Name: "smuggled"}}
	fresh := side{s.tenant, s.WithT, s.ctx, s.inTenant.namespace + "-fresh"}
	s.inTenant.create(&corev1.Secret{ObjectMeta: s.inTenant.named("smuggled")}, forging, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: fresh.namespace}})
	s.sendTo(island, "forging", time.Now())
	// Nor does it help to say that a pod runs there.
	posing := s.placed("posing", "target/island")
	posing.Labels, posing.Finalizers = map[string]string{"app": "posing"}, []string{"example.com/stay"}
	posing.Spec.ImagePullSecrets = forging.Spec.ImagePullSecrets
	s.inTenant.create(posing, &networkingv1.NetworkPolicy{
		ObjectMeta: s.inTenant.named("smuggled"), Spec: networkingv1.NetworkPolicySpec{PodSelector: metav1.LabelSelector{MatchLabels: posing.Labels}},
	})
	s.sendTo(island, "posing", time.Now())
	change(s.inTenant, "posing", func(p *corev1.Pod) { p.Status.Phase, p.Status.StartTime = corev1.PodRunning, new(metav1.Now()) }, "status")
	s.Eventually(func() error { return fresh.Create(s.ctx, netService(fresh, "outside")) }).Should(Succeed())
	await[*corev1.Pod](s.inTenant, "forging", podRefused(`no target "island"`), podCondition(keys.Placed))
	s.Consistently(func(g Gomega) {
		g.Expect(get[*corev1.Namespace](there.inSuper, there.inSuper.namespace)()).To(HaveField("DeletionTimestamp", BeNil()))
		g.Expect(absent[*corev1.Secret](there.inSuper, "smuggled")()).To(BeTrue(), "the Secret has gone there")
		g.Expect(absent[*networkingv1.NetworkPolicy](there.inSuper, "smuggled")()).To(BeTrue(), "the NetworkPolicy has gone there")
		g.Expect(absent[*corev1.Namespace](there.inSuper, s.tenant.Namespace(fresh.namespace))()).To(BeTrue(), "a namespace was made there")
	}).Should(Succeed())

	// The forged trail does not keep them.
	s.inTenant.remove(claim)
	await[*corev1.Namespace](there.inSuper, there.inSuper.namespace, HaveField("DeletionTimestamp", Not(BeNil())))
}
