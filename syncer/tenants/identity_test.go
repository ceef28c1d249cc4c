package tenants

import (
	"testing"

	. "github.com/onsi/gomega"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

func TestTheSuffixStaysUntilTheManagerIsUpgraded(t *testing.T) {
	g, nc, cluster := NewWithT(t), &infrav1.NestedCluster{}, &clusterv1.Cluster{}
	nc.Annotations = map[string]string{keys.Identity: "uid-before-data-loss"}
	cluster.Spec.ControlPlaneRef.Kind = controlplanev1.NestedControlPlaneKind
	g.Expect(migrateDataLoss(nc, cluster)).To(BeFalse())
	g.Expect(nc.Annotations).To(HaveKeyWithValue(keys.Identity, "uid-before-data-loss"))

	nc.Status.ControlPlane.InternalAddresses = []string{"10.0.0.1"}
	g.Expect(migrateDataLoss(nc, cluster)).To(BeTrue())
	g.Expect(nc.Annotations).To(HaveKeyWithValue(keys.Identity, "uid"))
	g.Expect(nc.HasLostData()).To(BeTrue())
	g.Expect(migrateDataLoss(nc, cluster)).To(BeFalse())
}
