package networking

import (
	"cmp"
	"slices"
	"strings"
	"time"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
)

// hostRecheckDelay is how long the cache may take to show another tenant's Ingress that was created at the same moment.
const hostRecheckDelay = 5 * time.Second

func recheckHosts(s *engine.Session, c engine.Change[*networkingv1.Ingress]) {
	if namespace, name, ok := s.Original(c.Last); ok && !c.Gone && s.Policy.Confined() {
		s.EnqueueAfter(resources.Ingresses.Key(namespace, name), hostRecheckDelay)
	}
}

// conflicting returns the Ingresses of others from which one with that host would take requests, or to which it would lose
// them. Controllers differ on how many labels a wildcard covers. The super cluster's own wildcard is its catch-all.
func conflicting(s *engine.Session, host string) []*networkingv1.Ingress {
	all := resources.Ingresses.In(s.Super)
	found := all.ByIndex(resources.ByDomain, strings.TrimPrefix(host, "*"))
	for _, domain := range resources.ParentDomains(host) {
		for _, wild := range all.ByIndex(resources.ByDomain, "*"+domain) {
			if wild.Labels[keys.Tenant] != "" {
				found = append(found, wild)
			}
		}
	}
	return slices.DeleteFunc(found, func(other *networkingv1.Ingress) bool { return other.Labels[keys.Tenant] == s.ID })
}

func hostInUse(host string) error {
	return policy.Refuse("spec.rules: the host %q is in use outside this cluster", host)
}

// checkNewHosts refuses a host that the Ingress's copy does not have yet, and may not have.
func checkNewHosts(s *engine.Session, original *networkingv1.Ingress) error {
	var held []string
	if copied, ok := resources.Ingresses.In(s.Super).Get(s.Namespace(original.Namespace), original.Name); ok {
		held = resources.IngressHosts(copied)
	}
	for _, host := range resources.IngressHosts(original) {
		if slices.Contains(held, host) {
			continue
		}
		if err := s.Policy.CheckIngressHost(types.NamespacedName{Namespace: s.Source.Namespace, Name: s.Name}, host); err != nil {
			return err
		}
		if s.Policy.Confined() && host != "" && len(conflicting(s, host)) > 0 {
			return hostInUse(host)
		}
	}
	return nil
}

// checkHeldHosts has the younger of two copies give up a host that both got at the same moment.
func checkHeldHosts(s *engine.Session, original *networkingv1.Ingress) error {
	copied, ok := resources.Ingresses.In(s.Super).Get(s.Namespace(original.Namespace), original.Name)
	// An older copy may share a host from before its profile was confined, and keeps what it serves.
	if !ok || !s.Policy.Confined() || s.Clock().Since(copied.CreationTimestamp.Time) > time.Minute {
		return nil
	}
	older := func(other *networkingv1.Ingress) bool {
		return cmp.Or(other.CreationTimestamp.Compare(copied.CreationTimestamp.Time), cmp.Compare(other.UID, copied.UID)) < 0
	}
	for _, host := range resources.IngressHosts(copied) {
		if host != "" && slices.ContainsFunc(conflicting(s, host), older) {
			return hostInUse(host)
		}
	}
	return nil
}
