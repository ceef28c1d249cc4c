package controllers

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/conditions"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/scope"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/syncstate"
)

// syncState returns what the syncer has been told.
func (f *fixture) syncState() infrav1.ControlPlaneState {
	f.THelper()
	state := get[infrav1.NestedCluster](f, f.Cluster).Status.ControlPlane
	f.Expect(state.IsSet()).To(BeTrue())
	return state
}

func TestTheFirstReleasesAnnotationsMoveToTheStatus(t *testing.T) {
	f := newFixture(t)
	f.create(f.withNestedCluster)
	f.settle()
	present := f.syncState()
	cluster, nested := get[clusterv1.Cluster](f, f.Cluster), get[infrav1.NestedCluster](f, f.Cluster)
	f.patch(cluster, `{"spec":{"paused":true}}`)
	f.Eventually(func() bool { return conditions.IsTrue(f.controlPlane(), clusterv1.PausedCondition) }).Should(BeTrue())
	nested.Status.ControlPlane = infrav1.ControlPlaneState{}
	f.Expect(f.c.Status().Update(f.ctx, nested)).To(Succeed())
	f.patch(f.secret("kubeconfig"), `{"metadata":{"annotations":{
		"nested.cluster.x-k8s.io/internal-address": "10.0.0.9,fd00::9", "nested.cluster.x-k8s.io/scheduler": "true",
		"nested.cluster.x-k8s.io/suspended": "restoring", "nested.cluster.x-k8s.io/resumed-at": "2026-12-01T10:00:00Z",
		"nested.cluster.x-k8s.io/restore": "monday", "nested.cluster.x-k8s.io/token-key": "abc", "example.com/mine": "stays"}}}`)

	// The phase runs alone, as it does for a control plane that waits for its turn.
	s := &scope.Scope{ControlPlane: f.controlPlane(), NestedCluster: nested, Tenant: f.Tenant}
	f.Eventually(func() (*corev1.Secret, error) {
		err := syncstate.Reconciler{Clients: base.phaseClients()}.Migrate(f.ctx, s)
		return f.secret("kubeconfig"), err
	}).Should(HaveField("Annotations", Equal(map[string]string{"example.com/mine": "stays"})))
	f.Expect(f.syncState()).To(And(
		HaveField("InternalAddresses", []string{"10.0.0.9", "fd00::9"}), HaveField("Scheduler", true),
		HaveField("Suspended", infrav1.SuspendedRestoring), HaveField("RestoreID", "monday"), HaveField("TokenKeyID", "abc"),
		HaveField("ResumedAt.Time", BeTemporally("==", time.Date(2026, 12, 1, 10, 0, 0, 0, time.UTC))),
	))

	f.patch(cluster, `{"spec":{"paused":false}}`)
	f.Eventually(f.syncState).Should(Equal(present))
}
