package kinds

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/multicluster/placement"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/node"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

// ingressClassAnnotation is the old way to name a class, and the only one that some controllers read.
const ingressClassAnnotation = "kubernetes.io/ingress.class"

// Ingresses of an allowed class go down with their TLS Secrets. One of a class that the tenant made is for a controller
// of the tenant's, and is left alone.
var ingresses = followedBy(onRefusal(engine.ToSuper[*networkingv1.Ingress]{
	Resource: resources.Ingresses,
	Select:   ingressGoesDown,
	Fill:     fillIngress,
	Refs:     ingressSecrets,
	Status: func(s *engine.Session, original, below *networkingv1.Ingress) {
		if !s.InTarget() {
			takeIngressStatus(original, below.Status)
		}
	},
	Reads: []engine.CacheRef{ingressClassResource.SuperCache(), node.Nodes.SuperCache(), resources.Pods.SuperCache()},
	Watches: []engine.Watch{ingressClassResource.WatchTenant(func(s *engine.Session, _ engine.Change[*networkingv1.IngressClass]) {
		for _, ingress := range resources.Ingresses.In(s.Tenant).List("") {
			s.Enqueue(resources.Ingresses.Key(ingress.Namespace, ingress.Name))
		}
	}), resources.Ingresses.WatchSuper(func(s *engine.Session, c engine.Change[*networkingv1.Ingress]) {
		// A neighbour's that was made at the same moment has shown by then.
		if namespace, name, ok := s.Original(c.Last); ok && !c.Gone && s.Policy.Confined() {
			s.EnqueueAfter(resources.Ingresses.Key(namespace, name), hostRace)
		}
		if !s.InTarget() && (c.Added || c.Gone) && len(s.Clusters().Targets()) > 0 {
			s.Sessions().Enqueue(resources.Ingresses.Key(c.Last.Annotations[keys.Namespace], c.Last.Name))
		}
	}), placement.OnGuests(resources.Ingresses), resources.Services.WatchTenant(backendChanged), resources.Services.WatchSuper(func(s *engine.Session, c engine.Change[*corev1.Service]) {
		if s.InTarget() {
			resources.Ingresses.EnqueueAll(s, c.Last.Annotations[keys.Namespace])
		}
	})},
}.Controller(), withdrawIngress), settleIngress)

func ingressClassOf(s *engine.Session, ingress *networkingv1.Ingress) string {
	if ingress.Spec.IngressClassName != nil {
		return *ingress.Spec.IngressClassName
	}
	if class, ok := ingress.Annotations[ingressClassAnnotation]; ok {
		return class
	}
	return defaultIngressClass(s)
}

func ingressIsTenants(s *engine.Session, ingress *networkingv1.Ingress) bool {
	class, ok := ingressClassResource.In(s.Tenant).Get("", ingressClassOf(s, ingress))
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

func ingressGoesDown(s *engine.Session, ingress *networkingv1.Ingress) bool {
	return !ingressIsTenants(s, ingress) && checkIngress(s, ingress) == nil && (!s.InTarget() || ingressFollows(s, ingress))
}

// ingressFollows reports whether an Ingress that the home cluster has taken leads to a pod in a target that has its class.
func ingressFollows(s *engine.Session, ingress *networkingv1.Ingress) bool {
	_, served := ingressClassResource.In(s.Super).Get("", ingressClassOf(s, ingress))
	home, taken := resources.Ingresses.In(s.Sessions().Home().Super).Get(s.Namespace(ingress.Namespace), ingress.Name)
	return served && taken && translate.IsCopy(home, ingress) && slices.ContainsFunc(resources.Backends(ingress), func(name string) bool {
		backend, ok := resources.Services.In(s.Tenant).Get(ingress.Namespace, name)
		return ok && placement.Backs(s, backend)
	})
}

func fillIngress(s *engine.Session, below, original *networkingv1.Ingress) error {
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
		metav1.SetMetaDataAnnotation(&below.ObjectMeta, key, value)
	}
	below.Spec = *original.Spec.DeepCopy()
	if annotated, ok := original.Annotations[ingressClassAnnotation]; ok {
		metav1.SetMetaDataAnnotation(&below.ObjectMeta, ingressClassAnnotation, annotated)
	} else if class != "" {
		below.Spec.IngressClassName = &class
	}
	for i, tls := range below.Spec.TLS {
		below.Spec.TLS[i].SecretName = mapping.Data(tls.SecretName)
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
	if below, ok := resources.Ingresses.In(s.Super).Get(s.Namespace(key.Namespace), key.Name); ok && translate.IsCopy(below, original) {
		if deleted, err := resources.KeepGuarded(ctx, s, resources.Ingresses.In(s.Super), original, below); !deleted {
			return err
		}
	}
	return clearIngressStatus(ctx, s, original)
}

func clearIngressStatus(ctx context.Context, s *engine.Session, original *networkingv1.Ingress) error {
	changed := original.DeepCopy()
	if s.InTarget() || !takeIngressStatus(changed, networkingv1.IngressStatus{}) {
		return nil
	}
	_, err := resources.Ingresses.In(s.Tenant).Patch(ctx, original, changed, "status")
	return err
}

// settleIngress does what follows from the choice to send an Ingress down or not, which a class alone can change.
func settleIngress(ctx context.Context, s *engine.Session, key engine.Key) error {
	original, ok := resources.Ingresses.In(s.Tenant).Get(key.Namespace, key.Name)
	if ok && ingressGoesDown(s, original) {
		s.References.Set(key, ingressSecrets(s, original))
		return nil
	}
	if s.References.Set(key, nil); !ok || s.InTarget() {
		return nil
	}
	if err := clearIngressStatus(ctx, s, original); err != nil {
		return err
	}
	if ingressIsTenants(s, original) {
		return nil
	}
	return resources.Ingresses.Report(ctx, s, original, checkIngress(s, original))
}
