package controllers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/uuid"
	testclock "k8s.io/utils/clock/testing"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	targetcontroller "github.com/clusterapiprovidernested/cluster-api-provider-nested/controllers/target"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/targetcluster"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/installed"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/testtarget"
)

// targetFixture is a Target whose reconciles the test calls, at times of its choosing.
type targetFixture struct {
	*WithT
	ctx        context.Context
	reconciler *targetcontroller.Reconciler
	clock      *testclock.FakeClock
	target     *v1alpha1.Target
	secret     *corev1.Secret
}

func newTargetFixture(t *testing.T, cluster *testtarget.Cluster) *targetFixture {
	w := &targetFixture{WithT: NewWithT(t), ctx: t.Context(), clock: testclock.NewFakeClock(time.Now())}
	w.reconciler = &targetcontroller.Reconciler{Client: asManager, Live: asManager, Namespace: installed.Namespace, Clock: w.clock}
	name := "far-" + rand.String(5)
	w.target = &v1alpha1.Target{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1alpha1.TargetSpec{KubeconfigSecret: name}}
	w.secret = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: installed.Namespace, Name: name}}
	w.Expect(errors.Join(provider.Admin.Create(w.ctx, w.target), provider.Admin.Create(w.ctx, w.secret))).To(Succeed())
	t.Cleanup(func() {
		free := client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"finalizers": null}}`))
		w.Expect(client.IgnoreNotFound(provider.Admin.Patch(context.Background(), w.target, free))).To(Succeed())
		w.Expect(client.IgnoreNotFound(provider.Admin.Delete(context.Background(), w.target))).To(Succeed())
	})
	w.use(cluster.Kubeconfig(w.ctx))
	return w
}

func (w *targetFixture) use(kubeconfig []byte, err error) {
	w.Expect(err).NotTo(HaveOccurred())
	w.secret.ResourceVersion, w.secret.Data = "", map[string][]byte{targetcluster.SecretKey: kubeconfig}
	w.Expect(provider.Admin.Update(w.ctx, w.secret)).To(Succeed())
}

// reconcile reconciles the Target, and returns the Target as it then is.
func (w *targetFixture) reconcile() (*v1alpha1.Target, error) {
	key := client.ObjectKeyFromObject(w.target)
	if _, err := w.reconciler.Reconcile(w.ctx, ctrl.Request{NamespacedName: key}); err != nil {
		return nil, err
	}
	target := &v1alpha1.Target{}
	return target, provider.Admin.Get(w.ctx, key, target)
}

func (w *targetFixture) gone() bool {
	_, err := w.reconcile()
	return apierrors.IsNotFound(err)
}

// withhold takes a resource out of the account's role until restore is called.
func (w *targetFixture) withhold(cluster *testtarget.Cluster, resource string) (restore func()) {
	account, err := targetcluster.Connect(w.secret.Data[targetcluster.SecretKey], nil)
	w.Expect(err).NotTo(HaveOccurred())
	role := &rbacv1.ClusterRole{}
	w.Expect(cluster.Get(w.ctx, client.ObjectKey{Name: targetcluster.Namespace}, role)).To(Succeed())
	whole := role.DeepCopy().Rules
	for _, rule := range role.Rules {
		if i := slices.Index(rule.Resources, resource); i >= 0 {
			rule.Resources[i] = "nothing"
		}
	}
	save := func(allowed bool) {
		w.Expect(cluster.Update(w.ctx, role)).To(Succeed())
		w.Eventually(func() (bool, error) {
			review := &authorizationv1.SelfSubjectAccessReview{}
			review.Spec.ResourceAttributes = &authorizationv1.ResourceAttributes{Verb: "list", Resource: resource}
			err := account.Create(w.ctx, review)
			return review.Status.Allowed, err
		}).Should(Equal(allowed))
	}
	save(false)
	return func() {
		role.Rules = whole
		save(true)
	}
}

func says(condition, reason, message string) OmegaMatcher {
	return HaveField("Status.Conditions", ContainElement(And(HaveField("Type", condition), HaveField("Reason", reason), HaveField("Message", ContainSubstring(message)))))
}

func TestTarget(t *testing.T) {
	cluster, strict := testtarget.Start(t, "10.1.0.0/24"), testtarget.Start(t, "10.2.0.0/24", "DenyServiceExternalIPs")
	ready := says("Ready", "Ready", "")

	t.Run("it reports version and free capacity, and then writes nothing", func(t *testing.T) {
		w, amounts := newTargetFixture(t, cluster), func(cpu string) corev1.ResourceList { return corev1.ResourceList{"cpu": resource.MustParse(cpu)} }
		w.Expect(errors.Join(
			cluster.Create(w.ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "big"}, Status: corev1.NodeStatus{
				Allocatable: amounts("8"), Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
			}}),
			cluster.Create(w.ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "down"}, Status: corev1.NodeStatus{Allocatable: amounts("64")}}),
			cluster.Create(w.ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "stranger"}, Spec: corev1.PodSpec{
				NodeName: "big", Containers: []corev1.Container{{Name: "main", Image: "app", Resources: corev1.ResourceRequirements{Requests: amounts("3")}}},
			}}),
		)).To(Succeed())
		w.Eventually(w.reconcile).Should(ready)
		target, _ := w.reconcile()
		w.Expect(target.Status).To(And(HaveField("Version", HavePrefix("v1.")), HaveField("Nodes", BeEquivalentTo(1)), HaveField("Pods", BeZero())))
		w.Expect(target.Status.Free.Cpu().String()).To(Equal("5"))
		w.clock.Step(time.Hour)
		w.Expect(w.reconcile()).To(HaveField("ResourceVersion", target.ResourceVersion))

		w.Expect(newTargetFixture(t, cluster).reconcile()).To(And(says("Ready", "Duplicate", target.Name), HaveField("Status.Identity", BeEmpty())))
	})

	t.Run("each fault has its reason, and ends with its cause", func(t *testing.T) {
		w := newTargetFixture(t, cluster)
		w.Expect(w.reconcile()).To(ready)
		token := func(namespace, account string) ([]byte, error) {
			request, server := &authenticationv1.TokenRequest{}, cluster.Server.Config
			w.Expect(cluster.SubResource("token").Create(w.ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: account}}, request)).To(Succeed())
			return targetcluster.Kubeconfig(server, request.Status.Token)
		}
		own := metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "confined"}
		w.Expect(errors.Join(cluster.Create(w.ctx, &corev1.ServiceAccount{ObjectMeta: own}), cluster.Create(w.ctx, &rbacv1.RoleBinding{
			ObjectMeta: own, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "cluster-admin"},
			Subjects: []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: own.Namespace, Name: own.Name}},
		}))).To(Succeed())
		for _, fault := range []struct {
			kubeconfig      func() ([]byte, error)
			reason, message string
		}{
			{func() ([]byte, error) { return []byte("{{"), nil }, "InvalidKubeconfig", "does not hold a kubeconfig"},
			{func() ([]byte, error) { return targetcluster.Kubeconfig(cluster.Server.Config, "expired") }, "Unauthorized", "may have expired"},
			{func() ([]byte, error) { return token(own.Namespace, own.Name) }, "Forbidden", "confined to a namespace"},
			{func() ([]byte, error) { return strict.Kubeconfig(w.ctx) }, "ClusterReplaced", "another cluster"},
		} {
			w.use(fault.kubeconfig())
			w.Eventually(w.reconcile).Should(says("Ready", fault.reason, fault.message))
			w.use(cluster.Kubeconfig(w.ctx))
			w.Expect(w.reconcile()).To(ready)
		}
		cluster.Cut(true)
		w.Expect(w.reconcile()).To(says("Reachable", v1alpha1.UnreachableReason, ""))
		cluster.Cut(false)
		w.Eventually(w.reconcile).Should(ready)
	})

	t.Run("a cluster that cannot answer at the home addresses is refused", func(t *testing.T) {
		w := newTargetFixture(t, strict)
		w.Eventually(w.reconcile).Should(says("Ready", "ExternalIPsRefused", "denied"))
		refused, _ := w.reconcile()
		w.Expect(w.reconcile()).To(HaveField("ResourceVersion", refused.ResourceVersion))
		w.Expect(strict.Create(w.ctx, &networkingv1.ServiceCIDR{ObjectMeta: metav1.ObjectMeta{Name: "more"}, Spec: networkingv1.ServiceCIDRSpec{CIDRs: []string{"10.0.0.0/25"}}})).To(Succeed())
		w.Expect(w.reconcile()).To(says("Ready", "RangesOverlap", "10.0.0.0/25"))
	})

	t.Run("only a token of ours is renewed, and only in time", func(t *testing.T) {
		w := newTargetFixture(t, cluster)
		stored := func() []byte {
			w.Expect(w.reconcile()).To(ready)
			w.Expect(provider.Admin.Get(w.ctx, client.ObjectKeyFromObject(w.secret), w.secret)).To(Succeed())
			return slices.Clone(w.secret.Data[targetcluster.SecretKey])
		}
		first := stored()
		w.clock.Step(11 * 24 * time.Hour)
		w.Expect(stored()).To(Equal(first))
		w.secret.Annotations = map[string]string{keys.RenewToken: "true"}
		w.use(first, nil)
		w.clock.SetTime(time.Now().Add(9 * 24 * time.Hour))
		w.Expect(stored()).To(Equal(first))
		w.clock.Step(2 * 24 * time.Hour)
		w.Expect(stored()).NotTo(Equal(first))
		w.Expect(w.reconcile()).To(ready)
	})

	t.Run("its removal waits for pods, keeps claims and leaves no finalizer", func(t *testing.T) {
		w := newTargetFixture(t, cluster)
		w.Expect(w.reconcile()).To(ready)
		nested := &v1alpha1.NestedCluster{ObjectMeta: metav1.ObjectMeta{Namespace: newNamespace(t), Name: "demo"}, Spec: v1alpha1.NestedClusterSpec{TenantID: string(uuid.NewUUID())}}
		w.Expect(provider.Admin.Create(w.ctx, nested)).To(Succeed())
		of := func(tenant, namespace, name string) metav1.ObjectMeta {
			return metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{keys.Tenant: tenant, keys.Shard: targetcluster.Shard}}
		}
		id := nested.Spec.TenantID
		plain, data, adoptedClusters := &corev1.Namespace{ObjectMeta: of(id, "", "plain")}, &corev1.Namespace{ObjectMeta: of(id, "", "data")}, &corev1.Namespace{ObjectMeta: of("another-homes", "", "foreign")}
		pod := &corev1.Pod{ObjectMeta: of(id, "plain", "web"), Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "app"}}}}
		for _, obj := range []client.Object{plain, data, adoptedClusters, pod, &corev1.PersistentVolumeClaim{ObjectMeta: of(id, "data", "disk"), Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{"storage": resource.MustParse("1Gi")}},
		}}} {
			w.Expect(cluster.Create(w.ctx, obj)).To(Succeed())
		}
		w.Expect(errors.Join(provider.Admin.Delete(w.ctx, w.secret), provider.Admin.Delete(w.ctx, w.target))).To(Succeed())
		// A failed read of the Target does not cost the connection, which can no longer be made again.
		ended, cancel := context.WithCancel(w.ctx)
		cancel()
		w.Expect(w.reconciler.Reconcile(ended, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(w.target)})).Error().To(HaveOccurred())
		w.Expect(w.reconcile()).To(says("Drained", "Draining", "plain/web"))
		w.clock.Step(time.Hour)
		w.Expect(w.gone()).To(BeFalse())
		w.Expect(cluster.Delete(w.ctx, pod)).To(Succeed())
		w.Eventually(w.gone).Should(BeTrue())
		for namespace, deleted := range map[*corev1.Namespace]bool{plain: true, data: false, adoptedClusters: false} {
			w.Expect(cluster.Get(w.ctx, client.ObjectKeyFromObject(namespace), namespace)).To(Succeed())
			w.Expect(namespace.DeletionTimestamp != nil).To(Equal(deleted), namespace.Name)
		}
	})

	t.Run("one that does not answer is let go after its grace", func(t *testing.T) {
		w := newTargetFixture(t, cluster)
		w.Expect(w.reconcile()).To(ready)
		cluster.Cut(true)
		defer cluster.Cut(false)
		w.Expect(provider.Admin.Delete(w.ctx, w.target)).To(Succeed())
		w.Expect(w.gone()).To(BeFalse())
		w.clock.SetTime(time.Now().Add(time.Minute))
		w.Expect(w.gone()).To(BeTrue())
	})

	for fault, hidden := range map[string]string{"will not list its pods": "pods", "cannot be emptied": "secrets"} {
		t.Run("so is one that "+fault, func(t *testing.T) {
			w := newTargetFixture(t, cluster)
			w.Eventually(w.reconcile).Should(ready)
			defer w.withhold(cluster, hidden)()
			w.Expect(provider.Admin.Delete(w.ctx, w.target)).To(Succeed())
			w.Expect(w.gone()).To(BeFalse())
			w.clock.Step(time.Minute)
			w.Expect(w.gone()).To(BeTrue())
		})
	}

	t.Run("its account can write only in tenants' namespaces", func(t *testing.T) {
		g, ctx := NewWithT(t), t.Context()
		kubeconfig, err := cluster.Kubeconfig(ctx)
		g.Expect(err).NotTo(HaveOccurred())
		account, err := targetcluster.Connect(kubeconfig, nil)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(account.Create(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "mine"}})).To(MatchError(ContainSubstring("only in tenants' namespaces")))
		label := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata": {"labels": {%q: "x", %q: "remote"}}}`, keys.Tenant, keys.Shard))
		g.Expect(account.Patch(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: metav1.NamespaceSystem}}, label)).To(MatchError(ContainSubstring("only its tenants' namespaces")))
	})
}
