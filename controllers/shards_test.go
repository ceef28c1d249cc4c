package controllers

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/shardlease"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/installed"
)

func TestANewTenantGoesToTheEmptiestShardThatRunsAndIsOpen(t *testing.T) {
	g := NewWithT(t)
	// The suite's controller reads these Leases too.
	t.Cleanup(func() {
		g.Expect(provider.Admin.DeleteAllOf(context.Background(), &coordinationv1.Lease{}, client.InNamespace(installed.Namespace))).To(Succeed())
	})
	picker := newNestedClusterReconciler(asManager).Shards
	g.Expect(picker.Pick(t.Context(), &v1alpha1.NestedCluster{})).To(Equal("0"))

	for _, s := range []struct {
		name    string
		tenants int
		open    bool
		silent  time.Duration
	}{{"busy", 2, true, 0}, {"light", 1, true, 30 * time.Second}, {"dedicated", 0, false, 0}, {"dead", 0, true, time.Hour}, {"resigned", 0, true, 0}} {
		lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: installed.Namespace, Name: shardlease.Name(s.name)}}
		lease.Spec.RenewTime = new(metav1.NewMicroTime(time.Now().Add(-s.silent)))
		if s.open {
			lease.Labels = map[string]string{keys.Shard: s.name}
		}
		if s.name != "resigned" {
			lease.Spec.HolderIdentity = &s.name
		}
		g.Expect(provider.Admin.Create(t.Context(), lease)).To(Succeed())
		for range s.tenants {
			newTenant(t, "OtherControlPlane", func(_ *clusterv1.Cluster, nested *v1alpha1.NestedCluster) { nested.Labels[keys.Shard] = s.name })
		}
	}
	g.Expect(picker.Pick(t.Context(), &v1alpha1.NestedCluster{})).To(Equal("light"))
	unlabelled := &v1alpha1.NestedCluster{Status: v1alpha1.NestedClusterStatus{Shard: v1alpha1.ShardStatus{Name: "busy"}}}
	g.Expect(picker.Pick(t.Context(), unlabelled)).To(Equal("busy"))
}
