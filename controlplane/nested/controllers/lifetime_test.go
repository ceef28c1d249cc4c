package controllers

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

// withNestedCluster gives the Cluster a NestedCluster.
func (f *fixture) withNestedCluster(cluster *clusterv1.Cluster, _ *v1alpha1.NestedControlPlane) {
	nested := &infrav1.NestedCluster{ObjectMeta: f.meta(f.Cluster), Spec: infrav1.NestedClusterSpec{TenantID: f.Namespace}}
	nested.Labels = map[string]string{clusterv1.ClusterNameLabel: f.Cluster}
	f.Expect(f.c.Create(f.ctx, nested)).To(Succeed())
	nested.Status.TenantIDClaim.Phase = infrav1.TenantIDAccepted
	f.Expect(f.c.Status().Update(f.ctx, nested)).To(Succeed())
	cluster.Spec.InfrastructureRef = clusterv1.ContractVersionedObjectReference{APIGroup: infrav1.GroupVersion.Group, Kind: "NestedCluster", Name: f.Cluster}
}

func TestProtectionAndTimeToLive(t *testing.T) {
	f := newFixture(t)
	f.create(f.withNestedCluster)
	parts := []client.Object{get[clusterv1.Cluster](f, f.Cluster), get[infrav1.NestedCluster](f, f.Cluster), f.controlPlane()}
	for _, step := range []struct {
		spec string
		want OmegaMatcher
	}{
		{"{lifetime: {deletionProtection: true}}", MatchError(ContainSubstring("spec.lifetime.deletionProtection"))},
		{"{lifetime: {deletionProtection: false}}", Succeed()},
	} {
		f.change(step.spec)
		for _, part := range parts {
			f.Eventually(func() error { return f.c.Delete(f.ctx, part, client.DryRunAll) }).Should(step.want, "%T", part)
		}
	}
	f.change("{lifetime: {ttlSeconds: 3600}}")
	f.settle()
	f.Eventually(func() time.Duration {
		return f.controlPlane().Status.ExpiresAt.Sub(parts[2].GetCreationTimestamp().Time)
	}).Should(Equal(time.Hour))
	f.quiet()
	f.Expect(f.absent(f.Cluster, &clusterv1.Cluster{})).To(BeFalse())
	f.change("{lifetime: {ttlSeconds: 1}}")
	f.Eventually(f.absent).WithArguments(f.Cluster, &clusterv1.Cluster{}).Should(BeTrue())
}

// deleteCluster leaves the label by which Cluster API has the control plane know its name.
func (f *fixture) deleteCluster() {
	f.THelper()
	f.patch(f.controlPlane(), `{"metadata":{"labels":{"`+clusterv1.ClusterNameLabel+`":"`+f.Cluster+`"}}}`)
	f.Expect(f.c.Delete(f.ctx, get[clusterv1.Cluster](f, f.Cluster))).To(Succeed())
}

// end deletes the Cluster, then the control plane as Cluster API would, and waits for that to be gone.
func (f *fixture) end() {
	f.THelper()
	f.deleteCluster()
	f.Expect(client.IgnoreNotFound(f.c.Delete(f.ctx, &v1alpha1.NestedControlPlane{ObjectMeta: f.meta(f.ControlPlane)}))).To(Succeed())
	f.Eventually(f.absent).WithArguments(f.ControlPlane, &v1alpha1.NestedControlPlane{}).Should(BeTrue())
}

// This is also what the first release left of a tenant with volumes: Retain.
func TestRetainedDataWithNoRecordStaysInTheNamespace(t *testing.T) {
	f := newFixture(t)
	f.create(f.withNestedCluster)
	f.settle()
	ca := f.secret("ca").Data
	f.patch(get[corev1.PersistentVolumeClaim](f, "data-demo-etcd-0"), `{"spec":{"volumeName":"disk"}}`)
	f.change("{lifetime: {volumes: Retain}}")
	f.Eventually(func() map[string]string { return get[infrav1.NestedCluster](f, f.Cluster).Annotations }).Should(HaveKey(keys.RetainVolumes))
	f.end()
	f.Expect(f.names(&corev1.SecretList{}, &corev1.PersistentVolumeClaimList{}, &corev1.ConfigMapList{})).
		To(ConsistOf("demo-ca", "demo-etcd", "demo-proxy", "demo-sa", "demo-storage-key", "data-demo-etcd-0"))
	f.Expect(f.secret("ca").OwnerReferences).To(BeEmpty())

	f.create()
	f.Expect(get[corev1.ConfigMap](f, "demo-etcd-join")).NotTo(Satisfy(workload.IsBootstrap), "the volume holds a cluster")

	// An attempt that never served takes nothing with it.
	f.end()
	f.Expect(f.names(&corev1.SecretList{}, &corev1.PersistentVolumeClaimList{})).To(HaveLen(6))

	f.create()
	f.settle()
	f.Expect(f.secret("ca")).To(And(HaveField("Data", ca), HaveField("OwnerReferences", HaveLen(1))))
}
