package controllers

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/component"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/daemon"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

func TestComponentsStartInOrderAndMeetTheContract(t *testing.T) {
	f := newFixture(t)
	f.create(f.withNestedCluster)

	etcd := f.set(names.Etcd)
	f.quiet()
	f.Expect(f.absent("demo-apiserver", &v1alpha1.NestedAPIServer{})).To(BeTrue())
	f.Expect(f.absent("demo-kubeconfig", &corev1.Secret{})).To(BeTrue())
	f.Expect(f.controlPlane().Status.Initialization.ControlPlaneInitialized).To(BeNil())
	f.Expect(f.conditions()).To(haveProblem(v1alpha1.AvailableCondition, v1alpha1.StartingReason, "demo-etcd-0"))

	f.runPods(etcd)
	server := f.set(names.APIServer)
	f.quiet()
	f.Expect(f.absent("demo-controller-manager", &v1alpha1.NestedControllerManager{})).To(BeTrue())

	f.runPods(server)
	f.Eventually(f.controlPlane).Should(HaveField("Status.Initialization.ControlPlaneInitialized", HaveValue(BeTrue())))
	f.Expect(f.conditions()).To(haveCondition(v1alpha1.AvailableCondition, metav1.ConditionFalse))

	f.settle()
	cp := f.controlPlane()
	f.Expect(cp.Spec.ControlPlaneEndpoint).To(Equal(clusterv1.APIEndpoint{Host: "demo-apiserver." + f.Namespace + ".svc", Port: 6443}))
	f.Expect(cp.Annotations).To(HaveKeyWithValue(clusterctlv1.BlockMoveAnnotation, ContainSubstring("kubectl nested restore")))
	f.Expect(cp.Status.ExternalManagedControlPlane).To(HaveValue(BeTrue()))
	f.Expect([]*int32{cp.Status.Replicas, cp.Status.ReadyReplicas, cp.Status.AvailableReplicas, cp.Status.UpToDateReplicas}).To(HaveEach(HaveValue(BeEquivalentTo(1))))
	f.Expect(cp.Status.Version).To(Equal("v1.34.3"))
	f.Expect(cp.Status.Versions).To(Equal([]clusterv1.StatusVersion{{Version: "v1.34.3", Replicas: 1}}))
	f.Expect(cp.Status.Conditions).To(haveCondition(v1alpha1.AvailableCondition, metav1.ConditionTrue))
	for _, activity := range []string{"RollingOut", "ScalingUp", "ScalingDown", "Deleting", "Paused"} {
		f.Expect(cp.Status.Conditions).To(haveCondition(activity, metav1.ConditionFalse))
	}
	f.Expect(f.absent("demo-scheduler", &v1alpha1.NestedScheduler{})).To(BeTrue())

	ranges := &networkingv1.ServiceCIDR{}
	f.Expect(f.c.Get(f.ctx, client.ObjectKey{Name: "kubernetes"}, ranges)).To(Succeed())
	f.Expect(f.container(names.APIServer).Args).To(ContainElement("--service-cluster-ip-range=" + ranges.Spec.CIDRs[0]))
	for _, suffix := range []string{"ca", "etcd", "proxy", "sa", "kubeconfig", "kubelet-client"} {
		f.Expect(f.secret(suffix)).To(And(HaveField("Type", clusterv1.ClusterSecretType), HaveField("Labels", HaveKeyWithValue(clusterv1.ClusterNameLabel, "demo"))))
	}
	internal := get[corev1.Service](f, "demo-apiserver-internal")
	f.Expect(f.syncState().InternalAddresses).To(ConsistOf(internal.Spec.ClusterIP))
	services := &corev1.ServiceList{}
	f.Expect(f.c.List(f.ctx, services, client.InNamespace(f.Namespace), client.MatchingLabels{keys.Component: "apiserver", clusterv1.ClusterNameLabel: "demo"})).To(Succeed())
	f.Expect(services.Items).To(ConsistOf(HaveField("Name", "demo-apiserver")))
}

func TestSettledControlPlaneMakesNoWrites(t *testing.T) {
	f := newFixture(t)
	f.create(withScheduler)
	f.settle()
	f.patch(f.controlPlane(), `{"spec":{"etcd":{"resources":{"limits":{"cpu":"0.5","memory":"1024Mi"}}}}}`)
	f.patch(get[corev1.Service](f, "demo-apiserver"), `{"metadata":{"annotations":{"example.com/theirs":"x"}},"spec":{"type":"NodePort"}}`)
	f.settle()
	f.quiet()
	f.Expect(f.reconcile(base)).To(BeEmpty())
	f.Expect(get[corev1.Service](f, "demo-apiserver")).To(And(
		HaveField("Annotations", HaveKey("example.com/theirs")), HaveField("Spec.Type", corev1.ServiceTypeNodePort)))
}

func TestAwkwardClusterNameWorks(t *testing.T) {
	f := newFixture(t)
	f.Cluster, f.ControlPlane = "1.team."+strings.Repeat("x", 56), strings.Repeat("y", 100)
	f.create()
	f.settle()
	f.Expect(f.secret("kubeconfig").Data).To(HaveKey("value"))
}

func TestEditsAndDeletionsAreUndone(t *testing.T) {
	f := newFixture(t)
	f.create(f.withNestedCluster)
	f.settle()
	users, internal, hash := get[corev1.Service](f, "demo-apiserver"), get[corev1.Service](f, "demo-apiserver-internal"), f.templateHash(names.APIServer)

	f.patch(users.DeepCopy(), `{"spec":{"selector":{"extra":"x"},"ports":[{"name":"https","port":7000}]}}`)
	f.Eventually(func() corev1.ServiceSpec { return get[corev1.Service](f, users.Name).Spec }).Should(Equal(users.Spec))

	f.Expect(f.c.Delete(f.ctx, internal)).To(Succeed())
	f.Expect(get[corev1.Service](f, internal.Name).Spec.ClusterIPs).To(Equal(internal.Spec.ClusterIPs))

	f.patch(f.set(names.APIServer), `{"metadata":{"labels":null},"spec":{"replicas":0}}`)
	f.Eventually(f.set).WithArguments(names.APIServer).Should(HaveField("Spec.Replicas", HaveValue(BeEquivalentTo(1))))

	f.patch(get[v1alpha1.NestedControllerManager](f, "demo-controller-manager"), `{"spec":{"version":"v1.33.0"}}`)
	f.Eventually(func() string { return get[v1alpha1.NestedControllerManager](f, "demo-controller-manager").Spec.Version }).Should(Equal("v1.34.3"))

	etcd := f.set(names.Etcd)
	f.Expect(f.c.Delete(f.ctx, etcd)).To(Succeed())
	f.Expect(f.set(names.Etcd).UID).NotTo(Equal(etcd.UID))
	f.Expect(f.templateHash(names.APIServer)).To(Equal(hash), "none of this is cause to restart the API server")
}

func TestOthersObjectsAreNotTakenOver(t *testing.T) {
	f := newFixture(t)
	service := &corev1.Service{ObjectMeta: f.meta("demo-apiserver"), Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}}}
	f.Expect(f.c.Create(f.ctx, service)).To(Succeed())
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: f.meta("data-demo-etcd-0"), Spec: claimSpec}
	f.Expect(f.c.Create(f.ctx, claim)).To(Succeed())
	f.create()

	f.Eventually(f.conditions).Should(haveProblem(v1alpha1.AvailableCondition, v1alpha1.NameTakenReason, "Service demo-apiserver"))
	f.Expect(get[corev1.Service](f, service.Name).ResourceVersion).To(Equal(service.ResourceVersion))
	f.Expect(f.c.Delete(f.ctx, service)).To(Succeed())

	f.Eventually(f.conditions).Should(haveProblem(v1alpha1.AvailableCondition, v1alpha1.NameTakenReason, "PersistentVolumeClaim data-demo-etcd-0"))
	f.Expect(f.absent("demo-etcd", &appsv1.StatefulSet{})).To(BeTrue())
	f.Expect(f.c.Delete(f.ctx, claim)).To(Succeed())
	f.settle()
}

func TestPauseStopsEveryController(t *testing.T) {
	f := newFixture(t)
	f.create()
	f.settle()
	cluster := get[clusterv1.Cluster](f, f.Cluster)
	f.patch(cluster, `{"spec":{"paused":true}}`)
	f.Eventually(f.conditions).Should(haveCondition(clusterv1.PausedCondition, metav1.ConditionTrue))
	f.Eventually(f.etcdPaused).Should(BeTrue())

	f.Expect(f.c.Delete(f.ctx, f.set(names.Etcd))).To(Succeed())
	f.patch(f.controlPlane(), `{"spec":{"replicas":2}}`)
	f.Eventually(f.conditions).Should(haveCondition(clusterv1.PausedCondition, metav1.ConditionTrue, HaveField("ObservedGeneration", f.controlPlane().Generation)))
	f.quiet()
	f.Expect(f.absent("demo-etcd", &appsv1.StatefulSet{})).To(BeTrue())
	f.Expect(f.set(names.APIServer).Spec.Replicas).To(HaveValue(BeEquivalentTo(1)))

	f.patch(cluster, `{"spec":{"paused":false}}`)
	f.set(names.Etcd)
	f.settle()
	f.Expect(f.controlPlane().Status.ReadyReplicas).To(HaveValue(BeEquivalentTo(2)))
}

func TestWatchFilterReachesTheComponents(t *testing.T) {
	f := newFixture(t)
	f.create(func(_ *clusterv1.Cluster, cp *v1alpha1.NestedControlPlane) {
		cp.Labels = map[string]string{clusterv1.WatchLabel: "blue"}
	})
	etcd := get[v1alpha1.NestedEtcd](f, "demo-etcd")
	f.Expect(daemon.Scope{WatchFilter: "blue"}.Has(etcd)).To(BeTrue())
	f.Expect(daemon.Scope{WatchFilter: "green"}.Has(etcd)).To(BeFalse())
}

func TestControlPlaneWaitsForACluster(t *testing.T) {
	f := newFixture(t)
	cp := &v1alpha1.NestedControlPlane{ObjectMeta: f.meta(f.ControlPlane), Spec: v1alpha1.NestedControlPlaneSpec{Version: "v1.34.3"}}
	f.Expect(f.c.Create(f.ctx, cp)).To(Succeed())
	f.Eventually(f.conditions).Should(haveProblem(v1alpha1.AvailableCondition, v1alpha1.WaitingForClusterReason, "controlPlaneRef"))
	f.Expect(f.names(&corev1.SecretList{}, &corev1.ServiceList{})).To(BeEmpty())
}

func TestDeletionLeavesOnlyWhatUsersBrought(t *testing.T) {
	f := newFixture(t)
	f.bringAuthority("ca")
	f.create(withScheduler)
	f.settle()
	theirs := f.UsersService()
	theirs.Name = "their-balancer"
	f.Expect(f.c.Create(f.ctx, theirs)).To(Succeed())
	server := get[corev1.Pod](f, "demo-apiserver-0")
	f.patch(server, `{"metadata":{"finalizers":["example.com/slow"]}}`)

	f.Expect(f.c.Delete(f.ctx, get[clusterv1.Cluster](f, f.Cluster))).To(Succeed())
	f.Expect(f.c.Delete(f.ctx, f.controlPlane())).To(Succeed())
	f.Eventually(f.conditions).Should(haveCondition(clusterv1.DeletingCondition, metav1.ConditionTrue, HaveField("Message", ContainSubstring("Pod demo-apiserver-0"))))
	f.Expect(f.conditions()).To(haveCondition(v1alpha1.AvailableCondition, metav1.ConditionFalse))
	f.Expect(f.absent("demo-etcd-0", &corev1.Pod{})).To(BeFalse(), "etcd outlives the API server")

	f.patch(server, `{"metadata":{"finalizers":null}}`)
	f.Eventually(f.absent).WithArguments(f.ControlPlane, &v1alpha1.NestedControlPlane{}).Should(BeTrue())
	lists := []client.ObjectList{&corev1.SecretList{}, &corev1.ServiceList{}, &corev1.PodList{}, &corev1.PersistentVolumeClaimList{}, &appsv1.StatefulSetList{}}
	for _, k := range component.Kinds {
		lists = append(lists, k.NewList())
	}
	f.Expect(f.names(lists...)).To(ConsistOf("demo-ca", "their-balancer"))
}

func (f *fixture) names(lists ...client.ObjectList) []string {
	var all []string
	for _, list := range lists {
		f.Expect(f.c.List(f.ctx, list, client.InNamespace(f.Namespace))).To(Succeed())
		items, err := meta.ExtractList(list)
		f.Expect(err).NotTo(HaveOccurred())
		for _, item := range items {
			all = append(all, item.(client.Object).GetName())
		}
	}
	return all
}
