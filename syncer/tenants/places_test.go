package tenants

import (
	"context"
	"errors"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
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
		places         int
		away           string
	}{
		"on the roster":               {cluster: hanging, listed: true, places: 1},
		"on the roster, and silent":   {cluster: hanging, listed: true, silent: true, away: "east"},
		"on the roster, with no link": {listed: true, away: "east"},
		"missed by the roster":        {cluster: hosting(tenant.ID), places: 1},
		"another's":                   {cluster: hosting("two")},
		"never used, and hanging":     {cluster: hanging},
		"never used, with no link":    {},
	} {
		t.Run(name, func(t *testing.T) {
			g, key, roster := NewWithT(t), targetcluster.PeerAddressesKey(tenant), targetcluster.PeerAddresses{}
			e, err := engine.New(t.Context(), &rest.Config{Host: "127.0.0.1:0"}, "0")
			g.Expect(err).NotTo(HaveOccurred())
			target := &engine.Target{Name: "east"}
			if c.cluster != nil {
				target.Link = &engine.Link{Connection: &targetcluster.Connection{Client: c.cluster}}
				target.Link.Silent.Store(c.silent)
			}
			if e.SetTarget(target.Name, target); c.listed {
				roster.SetPods(target.Name, nil)
			}
			home := fake.NewClientBuilder().WithObjects(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}, Data: roster})
			places, away, err := (&Registry{Engine: e, Live: home.Build()}).targets(t.Context(), tenant)
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(places).To(HaveLen(c.places))
			g.Expect(away).To(Equal(c.away))
		})
	}
}
