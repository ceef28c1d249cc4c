package controllers

import (
	"cmp"
	"context"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	apitypes "k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/conditions"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/yaml"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/backupschedule"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/component"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/lifetime"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

// fixture is one Cluster in a namespace that enforces restricted pod security. It also plays the parts of the
// StatefulSet controller and the kubelet, one step at a time.
type fixture struct {
	*WithT
	workload.Tenant
	ctx context.Context
	c   client.Client
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	return newSerialFixture(t)
}

func newSerialFixture(t *testing.T) *fixture {
	f := &fixture{WithT: NewWithT(t), ctx: t.Context(), c: provider.Admin}
	ns := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-", Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"}}}
	f.Expect(f.c.Create(f.ctx, ns)).To(Succeed())
	f.Tenant = workload.Tenant{Namespace: ns.Name, Cluster: "demo", ControlPlane: "demo-plane"}
	return f
}

func (f *fixture) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: f.Namespace, Name: name}
}

func (f *fixture) key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: f.Namespace, Name: name}
}

// create makes the Cluster and its control plane, linked as Cluster API would.
func (f *fixture) create(changes ...func(*clusterv1.Cluster, *v1alpha1.NestedControlPlane)) {
	cluster := &clusterv1.Cluster{ObjectMeta: f.meta(f.Cluster)}
	cluster.Spec.ControlPlaneRef = clusterv1.ContractVersionedObjectReference{APIGroup: v1alpha1.GroupVersion.Group, Kind: v1alpha1.NestedControlPlaneKind, Name: f.ControlPlane}
	cp := &v1alpha1.NestedControlPlane{ObjectMeta: f.meta(f.ControlPlane), Spec: v1alpha1.NestedControlPlaneSpec{Version: "v1.34.3"}}
	for _, change := range changes {
		change(cluster, cp)
	}
	f.Expect(f.c.Create(f.ctx, cluster)).To(Succeed())
	cp.OwnerReferences = []metav1.OwnerReference{{APIVersion: clusterv1.GroupVersion.String(), Kind: "Cluster", Name: cluster.Name, UID: cluster.UID}}
	f.Expect(f.c.Create(f.ctx, cp)).To(Succeed())
}

// settle keeps every StatefulSet's pods current and ready until the control plane is Ready.
func (f *fixture) settle() {
	f.THelper()
	f.Eventually(func(g Gomega) {
		sets := &appsv1.StatefulSetList{}
		g.Expect(f.c.List(f.ctx, sets, client.InNamespace(f.Namespace), client.MatchingLabels(f.Labels("")))).To(Succeed())
		for i := range sets.Items {
			f.runPods(&sets.Items[i])
		}
		cp := f.controlPlane()
		g.Expect(cp.Status.ObservedGeneration).To(Equal(cp.Generation))
		g.Expect(cp.Status.Conditions).To(haveCondition(v1alpha1.ReadyCondition, metav1.ConditionTrue))
	}).Should(Succeed())
}

// get waits for an object to exist.
func get[T any, P interface {
	*T
	client.Object
}](f *fixture, name string) P {
	f.THelper()
	obj := P(new(T))
	f.Eventually(func() error { return f.c.Get(f.ctx, f.key(name), obj) }).Should(Succeed())
	return obj
}

func (f *fixture) controlPlane() *v1alpha1.NestedControlPlane {
	return get[v1alpha1.NestedControlPlane](f, f.ControlPlane)
}

func (f *fixture) conditions() []metav1.Condition { return f.controlPlane().Status.Conditions }

func (f *fixture) set(component string) *appsv1.StatefulSet {
	return get[appsv1.StatefulSet](f, f.Name(component))
}

func (f *fixture) container(component string) corev1.Container {
	return f.set(component).Spec.Template.Spec.Containers[0]
}

func (f *fixture) templateHash(component string) string {
	return f.set(component).Spec.Template.Annotations[keys.Hash]
}

func (f *fixture) secret(suffix string) *corev1.Secret {
	return get[corev1.Secret](f, f.Cluster+"-"+suffix)
}

func (f *fixture) absent(name string, obj client.Object) bool {
	return apierrors.IsNotFound(f.c.Get(f.ctx, f.key(name), obj))
}

func (f *fixture) patch(obj client.Object, patch string) {
	f.THelper()
	f.Expect(f.c.Patch(f.ctx, obj, client.RawPatch(apitypes.MergePatchType, []byte(patch)))).To(Succeed())
}

// change merges YAML into the control plane's spec.
func (f *fixture) change(spec string) {
	f.THelper()
	f.Expect(f.tryChange(spec)).To(Succeed())
}

func (f *fixture) tryChange(spec string) error {
	patch, err := yaml.YAMLToJSON([]byte("spec: " + strings.ReplaceAll(spec, "\t", " ")))
	return cmp.Or(err, f.c.Patch(f.ctx, f.controlPlane(), client.RawPatch(apitypes.MergePatchType, patch)))
}

// runPods gives a StatefulSet exactly its wanted pods, ready and of its current template.
func (f *fixture) runPods(set *appsv1.StatefulSet) {
	pods := &corev1.PodList{}
	f.Expect(f.c.List(f.ctx, pods, client.InNamespace(f.Namespace), client.MatchingLabels(set.Spec.Selector.MatchLabels))).To(Succeed())
	missing := map[string]int32{}
	for ordinal := range *set.Spec.Replicas {
		missing[workload.PodName(set.Name, ordinal)] = ordinal
	}
	for i, pod := range pods.Items {
		if _, wanted := missing[pod.Name]; wanted && pod.Annotations[keys.Hash] == set.Spec.Template.Annotations[keys.Hash] {
			delete(missing, pod.Name)
		} else {
			f.Expect(client.IgnoreNotFound(f.c.Delete(f.ctx, &pods.Items[i]))).To(Succeed())
		}
	}
	for _, ordinal := range missing {
		f.startPod(set, ordinal, ready)
	}
}

var ready = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}

// startPod makes or replaces one pod, with its claims.
func (f *fixture) startPod(set *appsv1.StatefulSet, ordinal int32, status corev1.PodStatus) *corev1.Pod {
	template := set.Spec.Template.DeepCopy()
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace, pod.Name = f.Namespace, workload.PodName(set.Name, ordinal)
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind("StatefulSet"))}
	for _, t := range set.Spec.VolumeClaimTemplates {
		claim := &corev1.PersistentVolumeClaim{ObjectMeta: f.meta(workload.ClaimName(t, pod.Name)), Spec: t.Spec}
		claim.Labels = labels.Merge(t.Labels, set.Spec.Selector.MatchLabels)
		f.Expect(client.IgnoreAlreadyExists(f.c.Create(f.ctx, claim))).To(Succeed())
		source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name}}
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: t.Name, VolumeSource: source})
	}
	f.Expect(client.IgnoreNotFound(f.c.Delete(f.ctx, pod))).To(Succeed())
	f.Expect(f.c.Create(f.ctx, pod)).To(Succeed())
	pod.Status = status
	f.Expect(f.c.Status().Update(f.ctx, pod)).To(Succeed())
	return pod
}

// reconcile runs every controller once, as after a restart, and returns their writes.
func (f *fixture) reconcile(r wiring) []string {
	f.THelper()
	var writes []string
	ctx := context.WithValue(f.ctx, writesKey{}, &writes)
	for _, c := range []reconcile.Reconciler{r.controlPlane(), &lifetime.Reconciler{Base: r.base()}, &backupschedule.Reconciler{Base: r.base()}} {
		_, err := c.Reconcile(ctx, ctrl.Request{NamespacedName: f.key(f.ControlPlane)})
		f.Expect(err).NotTo(HaveOccurred())
	}
	for _, k := range component.Kinds {
		_, err := r.component(k).Reconcile(ctx, ctrl.Request{NamespacedName: f.key(f.Name(k.Name))})
		f.Expect(err).NotTo(HaveOccurred())
	}
	return writes
}

// quiet waits until the controllers have nothing left to write.
func (f *fixture) quiet() {
	f.THelper()
	f.Eventually(func() []string { return f.reconcile(base) }).Should(BeEmpty())
}

func (f *fixture) etcdPaused() bool {
	return conditions.IsTrue(get[v1alpha1.NestedEtcd](f, f.Name(names.Etcd)), clusterv1.PausedCondition)
}

func haveCondition(conditionType string, status metav1.ConditionStatus, more ...types.GomegaMatcher) types.GomegaMatcher {
	return ContainElement(And(append(more, HaveField("Type", conditionType), HaveField("Status", status))...))
}

func haveProblem(conditionType, reason, message string) types.GomegaMatcher {
	return haveCondition(conditionType, metav1.ConditionFalse, HaveField("Reason", reason), HaveField("Message", ContainSubstring(message)))
}

func withScheduler(_ *clusterv1.Cluster, cp *v1alpha1.NestedControlPlane) {
	cp.Spec.Scheduler = &v1alpha1.ComponentSettings{}
}

func withReplicas(n int32) func(*clusterv1.Cluster, *v1alpha1.NestedControlPlane) {
	return func(_ *clusterv1.Cluster, cp *v1alpha1.NestedControlPlane) { cp.Spec.Replicas = &n }
}
