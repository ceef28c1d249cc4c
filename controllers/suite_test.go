package controllers

import (
	"context"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controllers/nestedcluster"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/installed"
)

var (
	provider *installed.Provider
	// asManager has the manager's shipped rights and no cache.
	asManager client.Client
)

// TestMain runs the tests beside the NestedCluster controller.
func TestMain(m *testing.M) {
	installed.Suite{Setup: func(_ context.Context, p *installed.Provider, mgr ctrl.Manager) (err error) {
		provider = p
		if asManager, err = client.New(p.As("manager"), client.Options{Scheme: p.Admin.Scheme()}); err != nil {
			return err
		}
		return newNestedClusterReconciler(mgr.GetClient()).SetupWithManager(mgr)
	}}.Main(m)
}

func newNestedClusterReconciler(c client.Client) *nestedcluster.Reconciler {
	return &nestedcluster.Reconciler{Client: c, Shards: nestedcluster.ShardPicker{Client: c, Leases: client.NewNamespacedClient(asManager, installed.Namespace)}}
}

func newNamespace(t *testing.T) string {
	ns := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}
	NewWithT(t).Expect(provider.Admin.Create(t.Context(), ns)).To(Succeed())
	return ns.Name
}
