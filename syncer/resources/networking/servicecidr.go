package networking

import (
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
)

// ServiceCIDRs are synced to the tenant, so that its API server accepts the cluster IPs that the super cluster assigns.
var ServiceCIDRs = engine.ToTenant[*networkingv1.ServiceCIDR]{
	Resource: engine.Resource[*networkingv1.ServiceCIDR]{
		GroupVersionResource: networkingv1.SchemeGroupVersion.WithResource("servicecidrs"), Kind: "ServiceCIDR",
		Scope: engine.Shared,
	},
	// Each side has one called "kubernetes".
	Prefix: "super-",
	Fill:   func(_ *engine.Session, view, source *networkingv1.ServiceCIDR) { view.Spec = source.Spec },
}.Controller()
