package kinds

import (
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
)

// ServiceCIDRs come up, so that the tenant's API server accepts the cluster IPs that the super cluster hands out.
var ServiceCIDRs = engine.ToTenant[*networkingv1.ServiceCIDR]{
	Resource: engine.Resource[*networkingv1.ServiceCIDR]{
		GroupVersionResource: networkingv1.SchemeGroupVersion.WithResource("servicecidrs"), Kind: "ServiceCIDR",
		Scope: engine.Shared,
	},
	// Each side has one called "kubernetes".
	Prefix: "super-",
	Fill:   func(_ *engine.Session, view, below *networkingv1.ServiceCIDR) { view.Spec = below.Spec },
}.Controller()
