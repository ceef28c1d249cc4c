package apiconfig

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/component"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/scope"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

// RecordDecisions chooses what the spec alone does not determine: the Service ranges and the token issuers. They are saved
// before any pod acts on them, so that a crash forgets neither.
func (r Reconciler) RecordDecisions(ctx context.Context, s *scope.Scope) error {
	if problems := validation.IsDNS1123Subdomain(s.Domain()); len(problems) > 0 {
		return fmt.Errorf("the Cluster's spec.clusterNetwork.serviceDomain %q is not valid: %s", s.Domain(), strings.Join(problems, "; "))
	}
	status := &s.ControlPlane.Status
	server, exists := s.Components[names.APIServer].(*v1alpha1.NestedAPIServer)
	if exists && len(status.ServiceCIDRs) == 0 {
		// A restore from a backup carries no status.
		status.ServiceCIDRs, status.ServiceAccountIssuers = server.Spec.ServiceCIDRs, server.Spec.ServiceAccountIssuers
	}
	if len(status.ServiceCIDRs) == 0 {
		ranges := &networkingv1.ServiceCIDR{}
		if err := r.Live.Get(ctx, client.ObjectKey{Name: "kubernetes"}, ranges); err != nil {
			return fmt.Errorf("reading the super cluster's default ServiceCIDR, which Kubernetes has from v1.33: %w", err)
		}
		status.ServiceCIDRs = ranges.Spec.CIDRs
	}
	issuer := cmp.Or(s.ControlPlane.Spec.ServiceAccountIssuer, "https://kubernetes.default.svc."+s.Domain())
	accepted := !exists || server.Spec.Replicas == 1 || (slices.Contains(server.Spec.ServiceAccountIssuers, issuer) && component.RolledOut(server))
	status.ServiceAccountIssuers = nextIssuers(status.ServiceAccountIssuers, issuer, accepted)
	return r.SaveStatus(ctx, s)
}

// nextIssuers adds the wanted issuer to the list. It comes first, and so issues tokens, only when no running API server
// would refuse them.
func nextIssuers(current []string, wanted string, accepted bool) []string {
	position := 1
	if accepted || len(current) == 0 || current[0] == wanted {
		position = 0
	}
	others := slices.DeleteFunc(slices.Clone(current), func(issuer string) bool { return issuer == wanted })
	next := slices.Insert(others, position, wanted)
	return next[:min(len(next), v1alpha1.MaxServiceAccountIssuers)]
}
