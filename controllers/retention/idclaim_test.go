package retention

import (
	"context"
	"errors"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

var errFullList = errors.New("listed every NestedCluster or NestedBackup")

type noFullLists struct{ client.Reader }

func (r noFullLists) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	switch list.(type) {
	case *infrav1.NestedClusterList, *controlplanev1.NestedBackupList:
		return errFullList
	}
	return r.Reader.List(ctx, list, options...)
}

func TestTheCacheRefusesAnIDButOnlyTheServerAcceptsOne(t *testing.T) {
	t.Parallel()
	f, other := newFixture(t), newFixture(t)
	c := *running
	c.Live = noFullLists{c.Live}
	claim := func(namespace, id string) error {
		claimant := other.meta("copy")
		claimant.Namespace = namespace
		d := &tenant{nc: &infrav1.NestedCluster{ObjectMeta: claimant, Spec: infrav1.NestedClusterSpec{TenantID: id}}}
		d.cluster = d.manifests().Cluster
		return c.acceptID(f.ctx, d, nil)
	}
	backup := &controlplanev1.NestedBackup{ObjectMeta: f.meta("monday"), Spec: controlplanev1.NestedBackupSpec{ClusterName: "demo"}}
	f.create(backup)
	backup.Status.TenantID = f.namespace
	f.Expect(f.Status().Update(f.ctx, backup)).To(Succeed())
	f.Eventually(claim, "20s").WithArguments(other.namespace, f.namespace).Should(MatchError(ContainSubstring("NestedBackup in another namespace")))
	f.Eventually(claim, "20s").WithArguments(f.namespace, f.start().id()).Should(MatchError(ContainSubstring(ofAnotherTenant)))
	f.Expect(claim(f.namespace, f.namespace)).To(MatchError(errFullList))
}

func TestARecordSaysThatItsTenantNeverStarted(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	idle := f.apply("")
	await(f, idle.cp, haveFinalizer)
	f.end(idle)
	f.Expect(await(f, idle.record()).Labels).To(HaveKey(keys.NeverStarted))
	served := f.start()
	f.end(served)
	f.Expect(await(f, served.record()).Labels).NotTo(HaveKey(keys.NeverStarted))
}
