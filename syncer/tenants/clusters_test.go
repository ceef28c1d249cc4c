package tenants

import (
	"context"
	"errors"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/targetcluster"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
)

func TestATenantWaitsOnlyForTheTargetsThatItIsIn(t *testing.T) {
	tenant := mapping.Tenant{Name: "acme", ID: "one"}
	hosting := func(id string) client.Client {
		return fake.NewClientBuilder().WithObjects(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop", Labels: map[string]string{keys.Tenant: id}}}).Build()
	}
	hanging := fake.NewClientBuilder().WithInterceptorFuncs(interceptor.Funcs{
		List: func(ctx context.Context, _ client.WithWatch, _ client.ObjectList, _ ...client.ListOption) error {
			<-ctx.Done()
			return errors.New("no answer")
		},
	}).Build()
	for name, c := range map[string]struct {
		cluster        client.Client
		silent, listed bool
		clusters       int
		silentTarget   string
	}{
		"on the peer addresses":               {cluster: hanging, listed: true, clusters: 1},
		"on the peer addresses, and silent":   {cluster: hanging, listed: true, silent: true, silentTarget: "east"},
		"on the peer addresses, with no link": {listed: true, silentTarget: "east"},
		"missed by the peer addresses":        {cluster: hosting(tenant.ID), clusters: 1},
		"another's":                           {cluster: hosting("two")},
		"never used, and hanging":             {cluster: hanging},
		"never used, with no link":            {},
	} {
		t.Run(name, func(t *testing.T) {
			g, key, peers := NewWithT(t), targetcluster.PeerAddressesKey(tenant), targetcluster.PeerAddresses{}
			e, err := engine.New(t.Context(), clock.RealClock{}, engine.LinkOptions{Config: &rest.Config{Host: "127.0.0.1:0"}, Shard: "0"})
			g.Expect(err).NotTo(HaveOccurred())
			target := &engine.Cluster{Name: "east"}
			if c.cluster != nil {
				target.Link = &engine.Link{LinkOptions: engine.LinkOptions{Live: c.cluster}}
				target.Link.Silent.Store(c.silent)
			}
			e.SetTarget(target.Name, target)
			if c.listed {
				peers.SetPods(target.Name, nil)
			}
			home := fake.NewClientBuilder().WithObjects(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}, Data: peers})
			clusters, silentTarget, err := (&Registry{Engine: e, Live: home.Build()}).targets(t.Context(), tenant)
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(clusters).To(HaveLen(c.clusters))
			g.Expect(silentTarget).To(Equal(c.silentTarget))
		})
	}
}
