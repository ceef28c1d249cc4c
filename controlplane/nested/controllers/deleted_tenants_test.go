package controllers

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/firststart"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/scope"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

func TestANamespaceThatKeepsTooManyDeletedTenantsGetsNoNewOne(t *testing.T) {
	f := newFixture(t)
	var last *infrav1.DeletedTenantRecord
	for i := range DefaultMaxDeletedTenants {
		last = &infrav1.DeletedTenantRecord{
			ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(f.Namespace, "-", i)},
			Spec:       infrav1.DeletedTenantSpec{Namespace: f.Namespace, ClusterName: "old", UID: "old", DeletedAt: metav1.Now()},
		}
		f.Expect(f.c.Create(f.ctx, last)).To(Succeed())
	}
	f.Eventually(func() error { return base.Client.Get(f.ctx, client.ObjectKeyFromObject(last), last) }).Should(Succeed())
	f.create(f.withNestedCluster)
	f.quiet()
	f.Expect(f.absent(f.Name(names.Etcd), &v1alpha1.NestedEtcd{})).To(BeTrue())
	f.Eventually(f.conditions).Should(haveProblem(v1alpha1.ReadyCondition, v1alpha1.TooManyDeletedTenantsReason, "--purge"))

	admit := func(namespace, id string) error {
		cp := &v1alpha1.NestedControlPlane{ObjectMeta: metav1.ObjectMeta{Namespace: namespace}}
		nested := &infrav1.NestedCluster{Spec: infrav1.NestedClusterSpec{TenantID: id}}
		return firststart.Reconciler{Clients: base.phaseClients(), MaxDeletedTenants: DefaultMaxDeletedTenants}.LimitDeletedTenants(f.ctx, &scope.Scope{ControlPlane: cp, NestedCluster: nested})
	}
	f.Expect(admit(f.Namespace, last.Name)).To(Succeed(), "one that comes back")
	f.Expect(admit("another", "new")).To(Succeed())
	f.patch(last, `{"metadata":{"labels":{"`+keys.NeverStarted+`":"true"}}}`)
	f.Eventually(admit).WithArguments(f.Namespace, "new").Should(Succeed())
	f.quiet()
	f.set(names.Etcd)
}
