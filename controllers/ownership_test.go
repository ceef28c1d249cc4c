package controllers

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controllers/ownership"
	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
)

func TestANewClusterOwnsItsObjectsAtOnce(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*clusterv1.Cluster, *v1alpha1.NestedCluster)
		owned  bool
	}{
		"new":                       {func(*clusterv1.Cluster, *v1alpha1.NestedCluster) {}, true},
		"not seen by Cluster API":   {func(c *clusterv1.Cluster, _ *v1alpha1.NestedCluster) { c.Finalizers = nil }, false},
		"paused":                    {func(c *clusterv1.Cluster, _ *v1alpha1.NestedCluster) { c.Spec.Paused = new(true) }, false},
		"without a NestedCluster":   {func(_ *clusterv1.Cluster, n *v1alpha1.NestedCluster) { n.Name = "other" }, false},
		"of another infrastructure": {func(c *clusterv1.Cluster, _ *v1alpha1.NestedCluster) { c.Spec.InfrastructureRef.Kind = "Other" }, false},
		"naming another Cluster's": {func(_ *clusterv1.Cluster, n *v1alpha1.NestedCluster) {
			n.OwnerReferences = []metav1.OwnerReference{{APIVersion: clusterv1.GroupVersion.String(), Kind: "Cluster", Name: "other", UID: "other"}}
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			g, ctx, meta := NewWithT(t), t.Context(), metav1.ObjectMeta{Namespace: newNamespace(t), Name: "demo"}
			cluster := &clusterv1.Cluster{ObjectMeta: meta, Spec: clusterv1.ClusterSpec{
				ControlPlaneRef:   clusterv1.ContractVersionedObjectReference{APIGroup: controlplanev1.GroupVersion.Group, Kind: controlplanev1.NestedControlPlaneKind, Name: "demo"},
				InfrastructureRef: clusterv1.ContractVersionedObjectReference{APIGroup: v1alpha1.GroupVersion.Group, Kind: "NestedCluster", Name: "demo"},
			}}
			cluster.Finalizers = []string{clusterv1.ClusterFinalizer}
			nested := &v1alpha1.NestedCluster{ObjectMeta: meta}
			cp := &controlplanev1.NestedControlPlane{ObjectMeta: meta, Spec: controlplanev1.NestedControlPlaneSpec{Version: "v1.34.3"}}
			c.change(cluster, nested)
			for _, obj := range []client.Object{nested, cp, cluster} {
				g.Expect(provider.Admin.Create(ctx, obj)).To(Succeed())
			}

			// A conflict with the NestedCluster's own controller is retried.
			r := &ownership.Reconciler{Client: asManager}
			g.Eventually(r.Reconcile).WithArguments(ctx, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(cluster)}).Should(BeZero())
			owned := And(
				HaveField("OwnerReferences", ConsistOf(HaveField("UID", cluster.UID))),
				HaveField("Labels", HaveKeyWithValue(clusterv1.ClusterNameLabel, "demo")),
			)
			if !c.owned {
				owned = HaveField("OwnerReferences", Not(ContainElement(HaveField("UID", cluster.UID))))
			}
			for _, obj := range []client.Object{nested, cp} {
				g.Expect(provider.Admin.Get(ctx, client.ObjectKeyFromObject(obj), obj)).To(Succeed())
				g.Expect(obj).To(owned)
			}
		})
	}
}
