package netprobe

import (
	"context"
	"fmt"
	"net/netip"
	"strings"

	"go4.org/netipx"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/netpol"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/networkpolicy"
)

// podLabels returns the labels by which the probe's policy selects its pod.
func podLabels() map[string]string {
	return map[string]string{keys.NetworkProbe: "true", keys.EgressPolicySelected: "true"}
}

// storedFinding returns what has been recorded of the session's target.
func storedFinding(s *engine.Session) networkpolicy.Finding {
	finding := networkpolicy.Finding{Reason: infrav1.NotProbedReason}
	stored, ok := networkpolicy.Policies.In(s.Super).Get(s.Namespace(metav1.NamespaceSystem), networkpolicy.ProbePolicy)
	if !ok {
		return finding
	}
	for field := range strings.FieldsSeq(stored.Annotations[keys.NetworkProbe]) {
		if address, err := netip.ParseAddr(field); err == nil {
			finding.Pods = append(finding.Pods, address)
		} else if field == infrav1.EnforcedReason || field == infrav1.NotEnforcedReason {
			finding.Reason = field
		}
	}
	return finding
}

// recordFinding writes the policy of the probe's pod, which allows only DNS over UDP. The policy also stores
// the finding, so that the finding outlasts the syncer.
func recordFinding(ctx context.Context, s *engine.Session, finding networkpolicy.Finding) error {
	want := &networkingv1.NetworkPolicy{ObjectMeta: s.OwnMeta(metav1.NamespaceSystem, networkpolicy.ProbePolicy), Spec: networkingv1.NetworkPolicySpec{
		PodSelector: metav1.LabelSelector{MatchLabels: podLabels()},
		PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeEgress},
		Egress:      netpol.Egress(netpol.Grant{Anywhere: true, Ports: netpol.Ports(corev1.ProtocolUDP, 53)}),
	}}
	fields := []string{finding.Reason}
	for _, address := range finding.Pods {
		fields = append(fields, address.String())
	}
	want.Annotations[keys.NetworkProbe] = strings.Join(fields, " ")
	_, err := networkpolicy.Policies.In(s.Super).Put(ctx, want, func(existing, want *networkingv1.NetworkPolicy) { existing.Spec = want.Spec })
	return err
}

// Check returns why no pod may start in the session's target, or nil. The error is never a refusal, because another cluster
// may take the pod.
func Check(s *engine.Session, outside *netipx.IPSet, exposed []netip.Addr) error {
	switch reason, message := storedFinding(s).Judge(s.Policy, outside, exposed...); reason {
	case infrav1.EnforcedReason:
		return nil
	case infrav1.NotProbedReason:
		return fmt.Errorf("%w for a probe pod to show that it enforces NetworkPolicies, which needs room on a node and the syncer's image", engine.ErrWait)
	default:
		return fmt.Errorf("%w for it to isolate tenants. %s", engine.ErrWait, message)
	}
}
