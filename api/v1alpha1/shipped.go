package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The names of the shipped profiles.
const (
	DefaultProfile = "default"
	TrustedProfile = "trusted"
)

// ShippedProfiles returns the profiles that an installation starts with: default, for tenants that may be hostile, and
// trusted, whose tenants are as good as root on the pool's nodes.
func ShippedProfiles() []TenantProfile {
	all := func() Patterns { return Patterns{"*"} }
	return []TenantProfile{{
		ObjectMeta: metav1.ObjectMeta{Name: DefaultProfile},
		Spec: TenantProfileSpec{
			PodSecurity: "baseline",
			Weight:      1,
			Metadata: MetadataPolicy{
				// Service meshes and cloud identity webhooks act on these.
				DeniedLabels: Patterns{
					"istio.io/*", "sidecar.istio.io/*", "security.istio.io/*", "kuma.io/*", "azure.workload.identity/*",
					"eks.amazonaws.com/*", "service.kubernetes.io/service-proxy-name",
				},
			},
			Classes: Classes{Storage: all()},
		},
	}, {
		ObjectMeta: metav1.ObjectMeta{Name: TrustedProfile},
		Spec: TenantProfileSpec{
			PodSecurity: "privileged",
			Weight:      1,
			NodePool:    NodePool{TolerableTaints: all(), DirectBinding: true},
			Placement: PlacementPolicy{
				Allowed: []Placement{PlaceCell, PlaceBurst},
				Cells:   CellPolicy{Classes: all(), Types: all(), ChooseSpot: true},
			},
			Metadata: MetadataPolicy{AllowedAnnotations: all()},
			Classes:  Classes{Storage: all(), Priority: all(), Ingress: all(), Runtime: all()},
			Services: ServicePolicy{AllowExternalIPs: true, EndpointRanges: []string{"0.0.0.0/0", "::/0"}},
		},
	}}
}
