package networkpolicy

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
)

// probePolicy is in a target's copy of kube-system. It leaves the probe's pod only DNS over UDP, and holds the last
// Finding, which so outlasts the syncer.
var probePolicy = ownPrefix + "probe"

// ProbeLabels returns those that a target's probe pod must have.
func ProbeLabels() map[string]string {
	return map[string]string{keys.NetworkProbe: "true", keys.EgressPolicySelected: "true"}
}

// TargetFinding returns what has been recorded of a branch's target.
func TargetFinding(s *engine.Session) Finding {
	finding := Finding{Reason: infrav1.NotProbedReason}
	stored, ok := Policies.In(s.Super).Get(s.Namespace(metav1.NamespaceSystem), probePolicy)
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

// RecordTargetFinding writes the policy of the probe's pod, with the finding on it.
func RecordTargetFinding(ctx context.Context, s *engine.Session, finding Finding) error {
	want := &networkingv1.NetworkPolicy{ObjectMeta: s.OwnMeta(metav1.NamespaceSystem, probePolicy), Spec: networkingv1.NetworkPolicySpec{
		PodSelector: metav1.LabelSelector{MatchLabels: ProbeLabels()},
		PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeEgress},
		Egress:      netpol.Egress(netpol.Grant{Anywhere: true, Ports: netpol.Ports(corev1.ProtocolUDP, 53)}),
	}}
	fields := []string{finding.Reason}
	for _, address := range finding.Pods {
		fields = append(fields, address.String())
	}
	want.Annotations[keys.NetworkProbe] = strings.Join(fields, " ")
	_, err := Policies.In(s.Super).Put(ctx, want, func(existing, want *networkingv1.NetworkPolicy) { existing.Spec = want.Spec })
	return err
}

// judgeTarget returns no refusal, as another cluster may take the pod.
func judgeTarget(s *engine.Session, outside *netipx.IPSet, stray []netip.Addr) error {
	switch reason, message := TargetFinding(s).Judge(s.Policy, outside, stray...); reason {
	case infrav1.EnforcedReason:
		return nil
	case infrav1.NotProbedReason:
		return fmt.Errorf("%w for a probe pod to show that it enforces NetworkPolicies, which needs room on a node and the syncer's image", engine.ErrWait)
	default:
		return fmt.Errorf("%w for it to isolate tenants. %s", engine.ErrWait, message)
	}
}
