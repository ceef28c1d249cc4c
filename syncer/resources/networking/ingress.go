package networking

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

// ingressClassAnnotation is the old way to name a class, and the only one that some controllers read.
const ingressClassAnnotation = "kubernetes.io/ingress.class"

// Ingresses copies the Ingresses of an allowed class with their TLS Secrets, and gives each original its copy's status. An
// Ingress of a class that the tenant made is for a controller of the tenant's, and is left alone.
var Ingresses = copyIngresses(ingressAccepted, func(_ *engine.Session, original, copied *networkingv1.Ingress) {
	takeIngressStatus(original, copied.Status)
}).OnRefusal(clearWithdrawnStatus).OnSuccess(reportUncopied)

// IngressReplicas is like Ingresses, for a cluster that serves only some Ingresses and gives them no status.
func IngressReplicas(serves func(*engine.Session, *networkingv1.Ingress) bool) engine.Controller {
	return copyIngresses(func(s *engine.Session, ingress *networkingv1.Ingress) bool {
		return ingressAccepted(s, ingress) && serves(s, ingress)
	}, nil)
}

func copyIngresses(
	selects func(*engine.Session, *networkingv1.Ingress) bool, status func(s *engine.Session, original, copied *networkingv1.Ingress),
) engine.Controller {
	// A change to a class alone can change whether an Ingress is copied, and so whether its Secrets are.
	updateReferences := func(_ context.Context, s *engine.Session, key engine.Key) error {
		var secrets []engine.Key
		if original, ok := resources.Ingresses.In(s.Tenant).Get(key.Namespace, key.Name); ok && selects(s, original) {
			secrets = ingressSecrets(s, original)
		}
		s.References.Set(key, secrets)
		return nil
	}
	return engine.ToSuper[*networkingv1.Ingress]{
		Resource: resources.Ingresses, Select: selects, Fill: fillIngress, Refs: ingressSecrets, Status: status,
		Reads: []engine.CacheRef{ingressClasses.SuperCache()},
		Watches: []engine.Watch{
			ingressClasses.WatchTenant(func(s *engine.Session, _ engine.Change[*networkingv1.IngressClass]) {
				resources.Ingresses.EnqueueAll(s, "")
			}),
			resources.Ingresses.WatchSuper(recheckHosts),
			resources.Services.WatchTenant(backendChanged),
		},
	}.Controller().OnRefusal(withdrawIngress).OnSuccess(updateReferences)
}

func ingressClassOf(s *engine.Session, ingress *networkingv1.Ingress) string {
	if ingress.Spec.IngressClassName != nil {
		return *ingress.Spec.IngressClassName
	}
	if class, ok := ingress.Annotations[ingressClassAnnotation]; ok {
		return class
	}
	return defaultIngressClass(s)
}

// HasIngressClass reports whether the session's cluster has an Ingress's class.
func HasIngressClass(s *engine.Session, ingress *networkingv1.Ingress) bool {
	_, ok := ingressClasses.In(s.Super).Get("", ingressClassOf(s, ingress))
	return ok
}

func hasTenantsClass(s *engine.Session, ingress *networkingv1.Ingress) bool {
	class, ok := ingressClasses.In(s.Tenant).Get("", ingressClassOf(s, ingress))
	return ok && !translate.IsManaged(class)
}

// checkIngress looks at both ways to name a class, as controllers differ on which wins.
func checkIngress(s *engine.Session, ingress *networkingv1.Ingress) error {
	if class, ok := ingress.Annotations[ingressClassAnnotation]; ok {
		if err := s.Policy.CheckIngressClass("metadata.annotations["+ingressClassAnnotation+"]", class); err != nil {
			return err
		}
	}
	if err := s.Policy.CheckIngressClass("spec.ingressClassName", ingressClassOf(s, ingress)); err != nil {
		return err
	}
	return cmp.Or(checkBackends(s, ingress), checkHeldHosts(s, ingress))
}

func checkBackends(s *engine.Session, ingress *networkingv1.Ingress) error {
	for _, name := range slices.Compact(slices.Sorted(slices.Values(resources.Backends(ingress)))) {
		if service, ok := resources.Services.In(s.Tenant).Get(ingress.Namespace, name); ok {
			if err := s.Policy.CheckBackend(service); err != nil {
				return err
			}
		}
	}
	return nil
}

func backendChanged(s *engine.Session, c engine.Change[*corev1.Service]) {
	if !c.Added && s.Policy.CheckBackend(c.Old) != nil || !c.Gone && s.Policy.CheckBackend(c.Now) != nil {
		resources.Ingresses.EnqueueAll(s, c.Last.Namespace)
	}
}

func ingressAccepted(s *engine.Session, ingress *networkingv1.Ingress) bool {
	return !hasTenantsClass(s, ingress) && checkIngress(s, ingress) == nil
}

func fillIngress(s *engine.Session, copied, original *networkingv1.Ingress) error {
	class := ingressClassOf(s, original)
	// The default may have changed since the Ingress was selected.
	if err := s.Policy.CheckIngressClass("spec.ingressClassName", class); err != nil {
		return err
	}
	if err := checkNewHosts(s, original); err != nil {
		return err
	}
	if err := s.Policy.CheckAnnotations(original.Annotations); err != nil {
		return err
	}
	for key, value := range policy.Restrictions(original.Annotations) {
		metav1.SetMetaDataAnnotation(&copied.ObjectMeta, key, value)
	}
	copied.Spec = *original.Spec.DeepCopy()
	if annotated, ok := original.Annotations[ingressClassAnnotation]; ok {
		metav1.SetMetaDataAnnotation(&copied.ObjectMeta, ingressClassAnnotation, annotated)
	} else if class != "" {
		copied.Spec.IngressClassName = &class
	}
	for i, tls := range copied.Spec.TLS {
		copied.Spec.TLS[i].SecretName = mapping.Data(tls.SecretName)
	}
	return nil
}

func ingressSecrets(_ *engine.Session, ingress *networkingv1.Ingress) (secrets []engine.Key) {
	for _, tls := range ingress.Spec.TLS {
		if tls.SecretName != "" {
			secrets = append(secrets, resources.Secrets.Key(ingress.Namespace, tls.SecretName))
		}
	}
	return secrets
}

func takeIngressStatus(original *networkingv1.Ingress, status networkingv1.IngressStatus) bool {
	claimed := resources.ClaimLoadBalancer(&original.ObjectMeta, len(status.LoadBalancer.Ingress) > 0)
	if claimed {
		original.Status = status
	}
	return claimed
}

// withdrawIngress deletes the copy of a refused Ingress if it would go on serving without a guard that the original has.
func withdrawIngress(ctx context.Context, s *engine.Session, key engine.Key) error {
	original, ok := resources.Ingresses.In(s.Tenant).Get(key.Namespace, key.Name)
	if !ok {
		return nil
	}
	if copied, ok := IngressCopy(s, original); ok {
		return resources.KeepGuarded(ctx, s, resources.Ingresses.In(s.Super), original, copied)
	}
	return nil
}

// IngressCopy returns an Ingress's copy in the session's cluster.
func IngressCopy(s *engine.Session, original *networkingv1.Ingress) (*networkingv1.Ingress, bool) {
	copied, ok := resources.Ingresses.In(s.Super).Get(s.Namespace(original.Namespace), original.Name)
	return copied, ok && translate.IsCopy(copied, original)
}

// clearWithdrawnStatus clears the status of a refused Ingress that has no copy.
func clearWithdrawnStatus(ctx context.Context, s *engine.Session, key engine.Key) error {
	original, ok := resources.Ingresses.In(s.Tenant).Get(key.Namespace, key.Name)
	if !ok {
		return nil
	}
	if copied, ok := IngressCopy(s, original); ok && copied.DeletionTimestamp == nil {
		return nil
	}
	return clearIngressStatus(ctx, s, original)
}

func clearIngressStatus(ctx context.Context, s *engine.Session, original *networkingv1.Ingress) error {
	changed := original.DeepCopy()
	if !takeIngressStatus(changed, networkingv1.IngressStatus{}) {
		return nil
	}
	_, err := resources.Ingresses.In(s.Tenant).Patch(ctx, original, changed, "status")
	return err
}

// reportUncopied clears the status of an Ingress that is not copied, and tells the tenant why unless the class is its own.
func reportUncopied(ctx context.Context, s *engine.Session, key engine.Key) error {
	original, ok := resources.Ingresses.In(s.Tenant).Get(key.Namespace, key.Name)
	if !ok || ingressAccepted(s, original) {
		return nil
	}
	if err := clearIngressStatus(ctx, s, original); err != nil {
		return err
	}
	if hasTenantsClass(s, original) {
		return nil
	}
	return resources.Ingresses.Report(ctx, s, original, checkIngress(s, original))
}
