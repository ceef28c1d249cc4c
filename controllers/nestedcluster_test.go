package controllers

import (
	"cmp"
	"context"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/retry"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/conditions"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/pki"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/pubkeypin"
)

// tenant is a Cluster and its NestedCluster, both called demo.
type tenant struct {
	*WithT
	ctx     context.Context
	meta    metav1.ObjectMeta
	cluster *clusterv1.Cluster
}

func newTenant(t *testing.T, controlPlaneKind string, change func(*clusterv1.Cluster, *v1alpha1.NestedCluster)) *tenant {
	n := &tenant{WithT: NewWithT(t), ctx: t.Context()}
	n.meta = metav1.ObjectMeta{Namespace: newNamespace(t), Name: "demo", Labels: map[string]string{clusterv1.ClusterNameLabel: "demo"}}
	n.cluster = &clusterv1.Cluster{ObjectMeta: *n.meta.DeepCopy(), Spec: clusterv1.ClusterSpec{
		ControlPlaneRef:   clusterv1.ContractVersionedObjectReference{APIGroup: controlplanev1.GroupVersion.Group, Kind: controlPlaneKind, Name: "demo"},
		InfrastructureRef: clusterv1.ContractVersionedObjectReference{APIGroup: v1alpha1.GroupVersion.Group, Kind: "NestedCluster", Name: "demo"},
	}}
	nested := &v1alpha1.NestedCluster{ObjectMeta: *n.meta.DeepCopy()}
	if change != nil {
		change(n.cluster, nested)
	}
	n.Expect(provider.Admin.Create(n.ctx, n.cluster)).To(Succeed())
	nested.OwnerReferences = []metav1.OwnerReference{{APIVersion: clusterv1.GroupVersion.String(), Kind: "Cluster", Name: "demo", UID: n.cluster.UID}}
	n.Expect(provider.Admin.Create(n.ctx, nested)).To(Succeed())
	return n
}

func (n *tenant) get() *v1alpha1.NestedCluster {
	nested := &v1alpha1.NestedCluster{}
	n.Expect(provider.Admin.Get(n.ctx, client.ObjectKeyFromObject(n.cluster), nested)).To(Succeed())
	return nested
}

// settled returns the NestedCluster once one more reconcile leaves it as it is.
func (n *tenant) settled() (nested *v1alpha1.NestedCluster) {
	n.Eventually(func(g Gomega) {
		nested = n.get()
		g.Expect(newNestedClusterReconciler(asManager).Reconcile(n.ctx, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(nested)})).To(BeZero())
		g.Expect(n.get().ResourceVersion).To(Equal(nested.ResourceVersion))
	}).Should(Succeed())
	return nested
}

var beProvisioned = HaveField("Status.Initialization.Provisioned", HaveValue(BeTrue()))

func TestIdentityIsGivenOnlyWhereAbsent(t *testing.T) {
	fresh := newTenant(t, "OtherControlPlane", nil)
	fresh.Eventually(fresh.get).Should(beProvisioned)
	fresh.Expect(fresh.get().Spec.TenantID).To(BeEquivalentTo(fresh.get().UID))
	fresh.Expect(fresh.get().Labels).To(HaveKeyWithValue(keys.Shard, "0"))

	restored := newTenant(t, "OtherControlPlane", func(_ *clusterv1.Cluster, nested *v1alpha1.NestedCluster) {
		nested.Spec.TenantID, nested.Labels[keys.Shard] = "from-a-backup", "2"
	})
	restored.Expect(restored.settled()).To(And(HaveField("Spec.TenantID", "from-a-backup"), HaveField("Labels", HaveKeyWithValue(keys.Shard, "2"))))
}

func TestProvisionedWaitsForOurOwnControlPlane(t *testing.T) {
	n := newTenant(t, controlplanev1.NestedControlPlaneKind, nil)
	cp := &controlplanev1.NestedControlPlane{ObjectMeta: n.meta, Spec: controlplanev1.NestedControlPlaneSpec{Version: "v1.34.3"}}
	n.Expect(provider.Admin.Create(n.ctx, cp)).To(Succeed())
	n.Expect(n.settled().Status.Initialization.Provisioned).To(BeNil())

	for _, available := range []metav1.ConditionStatus{metav1.ConditionTrue, metav1.ConditionFalse} {
		conditions.Set(cp, metav1.Condition{Type: controlplanev1.AvailableCondition, Status: available, Reason: "Test"})
		n.Expect(provider.Admin.Status().Update(n.ctx, cp)).To(Succeed())
		n.Eventually(n.get).Should(beProvisioned)
		n.Expect(n.settled()).To(beProvisioned)
	}
}

func TestProvisionedComesEarlyOnlyBehindTheServiceOfOneAPIServer(t *testing.T) {
	for _, c := range []struct {
		replicas int32
		host     string
		early    bool
	}{{1, "", true}, {2, "", false}, {1, "demo.example.com", false}} {
		n := newTenant(t, controlplanev1.NestedControlPlaneKind, nil)
		cp := &controlplanev1.NestedControlPlane{ObjectMeta: n.meta, Spec: controlplanev1.NestedControlPlaneSpec{Version: "v1.34.3", Replicas: &c.replicas}}
		cp.Spec.ControlPlaneEndpoint = clusterv1.APIEndpoint{Host: cmp.Or(c.host, "demo-apiserver."+n.meta.Namespace+".svc"), Port: 6443}
		n.Expect(provider.Admin.Create(n.ctx, cp)).To(Succeed())
		n.Expect(n.settled().Status.Initialization.Provisioned).To(BeNil())

		cp.Status.Initialization.ControlPlaneInitialized = new(true)
		conditions.Set(cp, metav1.Condition{Type: controlplanev1.APIServerAvailableCondition, Status: metav1.ConditionTrue, Reason: "Test"})
		n.Expect(provider.Admin.Status().Update(n.ctx, cp)).To(Succeed())
		n.Expect(n.settled().Status.Initialization.Provisioned != nil).To(Equal(c.early), "%+v", c)
	}
}

func TestPauseIsReportedBesideTheSyncersConditions(t *testing.T) {
	n := newTenant(t, "OtherControlPlane", func(cluster *clusterv1.Cluster, _ *v1alpha1.NestedCluster) { cluster.Spec.Paused = new(true) })
	n.Expect(conditions.IsTrue(n.settled(), clusterv1.PausedCondition)).To(BeTrue())
	n.Expect(n.get().Spec.TenantID).To(BeEmpty())
	n.Expect(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		nested := n.get()
		conditions.Set(nested, metav1.Condition{Type: v1alpha1.ReadyCondition, Status: metav1.ConditionTrue, Reason: "Test"})
		return provider.Admin.Status().Update(n.ctx, nested)
	})).To(Succeed())

	n.Expect(provider.Admin.Patch(n.ctx, n.cluster, client.RawPatch(types.MergePatchType, []byte(`{"spec":{"paused":false}}`)))).To(Succeed())
	n.Eventually(n.get).Should(beProvisioned)
	n.Expect(conditions.IsFalse(n.get(), clusterv1.PausedCondition)).To(BeTrue())
	n.Expect(conditions.IsTrue(n.get(), v1alpha1.ReadyCondition)).To(BeTrue())
}

func TestKubeletClientKeysFollowTheSecret(t *testing.T) {
	n := newTenant(t, "OtherControlPlane", nil)
	root, err := pki.NewAuthority("tenant", time.Now())
	n.Expect(err).NotTo(HaveOccurred())
	ca, err := pki.LoadAuthority(root, time.Now())
	n.Expect(err).NotTo(HaveOccurred())
	leaf, err := ca.Ensure(pki.Pair{}, pki.Leaf{Name: "apiserver", Client: true}, time.Now())
	n.Expect(err).NotTo(HaveOccurred())
	certs, err := certutil.ParseCertsPEM(leaf.Cert)
	n.Expect(err).NotTo(HaveOccurred())

	secret := &corev1.Secret{ObjectMeta: n.meta, Data: map[string][]byte{"tls.crt": slices.Concat(leaf.Cert, leaf.Cert, ca.Cert)}}
	secret.Name = "demo-kubelet-client"
	n.Expect(provider.Admin.Create(n.ctx, secret)).To(Succeed())
	n.Eventually(n.get).Should(HaveField("Status.KubeletClientKeys", ConsistOf(pubkeypin.Of(certs[0]))))

	proxy, err := ca.Ensure(pki.Pair{}, pki.Leaf{Name: "front-proxy", Client: true}, time.Now())
	n.Expect(err).NotTo(HaveOccurred())
	proxyCerts, err := certutil.ParseCertsPEM(proxy.Cert)
	n.Expect(err).NotTo(HaveOccurred())
	bundle := &corev1.Secret{ObjectMeta: n.meta, Data: map[string][]byte{workload.CertFile(workload.ProxyClient): proxy.Cert}}
	bundle.Name = "demo-apiserver-certs"
	n.Expect(provider.Admin.Create(n.ctx, bundle)).To(Succeed())
	n.Eventually(n.get).Should(HaveField("Status.KubeletClientKeys", ConsistOf(pubkeypin.Of(certs[0]), pubkeypin.Of(proxyCerts[0]))))

	n.Expect(provider.Admin.Delete(n.ctx, bundle)).To(Succeed())
	n.Expect(provider.Admin.Delete(n.ctx, secret)).To(Succeed())
	n.Eventually(n.get).Should(HaveField("Status.KubeletClientKeys", BeEmpty()))
}
