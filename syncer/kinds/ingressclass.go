package kinds

import (
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
)

// Network holds the kinds that lead traffic to pods, beyond Services.
var Network = []engine.Kind{ingressClasses}

var ingressClasses = engine.Up[*networkingv1.IngressClass]{
	Resource: engine.Resource[*networkingv1.IngressClass]{
		GroupVersionResource: networkingv1.SchemeGroupVersion.WithResource("ingressclasses"), Kind: "IngressClass", Scope: engine.Shared,
	},
	Select: func(t *engine.Tenant, below *networkingv1.IngressClass) bool {
		return t.Policy.Classes.Ingress.Match(below.Name)
	},
	Fill: func(_ *engine.Tenant, view, below *networkingv1.IngressClass) {
		view.Spec.Controller = below.Spec.Controller
	},
}.Kind()
