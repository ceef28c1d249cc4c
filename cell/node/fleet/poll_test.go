package fleet

import (
	"context"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/node/index/indextest"
)

// emptyCloud has no VMs, and notes the tenants that it is told to spare.
type emptyCloud struct {
	cloud.Cloud
	spared []string
}

func (*emptyCloud) List(context.Context) ([]cloud.Instance, error) { return nil, nil }

func (*emptyCloud) Offerings(context.Context) ([]cloud.Offering, error) {
	return []cloud.Offering{{}}, nil
}

func (c *emptyCloud) CleanUp(_ context.Context, tenants []string) (bool, error) {
	c.spared = tenants
	return true, nil
}

// A class that goes spares none, as the other may be in another cloud, and nothing would then remove what it left.
func TestTidyingSparesTheTenantsOfOtherClassesUntilTheClassGoes(t *testing.T) {
	g, api := NewWithT(t), &emptyCloud{}
	cache := indextest.Client(t, &infrav1.Cell{ObjectMeta: metav1.ObjectMeta{Name: "web"}, Spec: infrav1.CellSpec{Class: "other", TenantID: "red"}})
	f := &Fleet{Client: cache, Live: cache, Clock: clock.RealClock{}, Open: func(context.Context, cloud.Settings) (cloud.Cloud, error) { return api, nil }}
	class := &infrav1.CellClass{ObjectMeta: metav1.ObjectMeta{Name: "a"}, Spec: infrav1.CellClassSpec{AWS: &infrav1.AWSCells{}}}
	g.Expect(f.poll(t.Context(), class)).To(Equal(pollResult{listed: true}))
	g.Expect(api.spared).To(ConsistOf("red"))

	class.DeletionTimestamp = new(metav1.Now())
	g.Expect(f.poll(t.Context(), class)).To(Equal(pollResult{listed: true, empty: true}))
	g.Expect(api.spared).To(BeEmpty())
}
