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
	Status: func(t *engine.Session, original, below *networkingv1.Ingress) {
		if t.Target == nil {
			takeIngressStatus(original, below.Status)
		}
	},
	Watches: []engine.Watch{ingressClassResource.WatchTenant(func(t *engine.Session, _ engine.Change[*networkingv1.IngressClass]) {
		for _, ingress := range resources.Ingresses.In(t.Tenant).List("") {
			t.Enqueue(resources.Ingresses.Key(ingress.Namespace, ingress.Name))
		}
	}), resources.Ingresses.WatchSuper(func(t *engine.Session, c engine.Change[*networkingv1.Ingress]) {
		// A neighbour's that was made at the same moment has shown by then.
		if namespace, name, ok := t.Original(c.Last); ok && !c.Gone && t.Policy.Confined() {
			t.EnqueueAfter(resources.Ingresses.Key(namespace, name), hostRace)
		}
		if t.Target == nil && (c.Added || c.Gone) && len(t.Targets()) > 0 {
			t.EnqueueEverywhere(resources.Ingresses.Key(c.Last.Annotations[keys.Namespace], c.Last.Name))
		}
	}), placement.OnGuests(resources.Ingresses), resources.Services.WatchTenant(backendChanged), resources.Services.WatchSuper(func(t *engine.Session, c engine.Change[*corev1.Service]) {
		if t.Target != nil {
			resources.Ingresses.EnqueueAll(t, c.Last.Annotations[keys.Namespace])
		}
	})},
}.Controller(), withdrawIngress), settleIngress)

func ingressClassOf(t *engine.Session, ingress *networkingv1.Ingress) string {
	if ingress.Spec.IngressClassName != nil {
		return *ingress.Spec.IngressClassName
	}
	if class, ok := ingress.Annotations[ingressClassAnnotation]; ok {
		return class
	}
	return defaultIngressClass(t)
}

func ingressIsTenants(t *engine.Session, ingress *networkingv1.Ingress) bool {
	class, ok := ingressClassResource.In(t.Tenant).Get("", ingressClassOf(t, ingress))
	return ok && !engine.IsManaged(class)
}

// checkIngress looks at both ways to name a class, as controllers differ on which wins.
func checkIngress(t *engine.Session, ingress *networkingv1.Ingress) error {
	if class, ok := ingress.Annotations[ingressClassAnnotation]; ok {
		if err := t.Policy.CheckIngressClass("metadata.annotations["+ingressClassAnnotation+"]", class); err != nil {
			return err
		}
	}
	if err := t.Policy.CheckIngressClass("spec.ingressClassName", ingressClassOf(t, ingress)); err != nil {
		return err
	}
	return cmp.Or(checkBackends(t, ingress), checkHeldHosts(t, ingress))
}

func checkBackends(t *engine.Session, ingress *networkingv1.Ingress) error {
	for _, name := range slices.Compact(slices.Sorted(slices.Values(resources.Backends(ingress)))) {
		if service, ok := resources.Services.In(t.Tenant).Get(ingress.Namespace, name); ok {
			if err := t.Policy.CheckBackend(service); err != nil {
				return err
			}
		}
	}
	return nil
}

func backendChanged(t *engine.Session, c engine.Change[*corev1.Service]) {
	if !c.Added && t.Policy.CheckBackend(c.Old) != nil || !c.Gone && t.Policy.CheckBackend(c.Now) != nil {
		resources.Ingresses.EnqueueAll(t, c.Last.Namespace)
	}
}

func ingressGoesDown(t *engine.Session, ingress *networkingv1.Ingress) bool {
	return !ingressIsTenants(t, ingress) && checkIngress(t, ingress) == nil && (t.Target == nil || ingressFollows(t, ingress))
}

// ingressFollows reports whether an Ingress that the home cluster has taken leads to a pod in a target that has its class.
func ingressFollows(t *engine.Session, ingress *networkingv1.Ingress) bool {
	_, served := ingressClassResource.In(t.Super).Get("", ingressClassOf(t, ingress))
	home, taken := resources.Ingresses.In(t.Home().Super).Get(t.Namespace(ingress.Namespace), ingress.Name)
	return served && taken && engine.IsCopy(home, ingress) && slices.ContainsFunc(resources.Backends(ingress), func(name string) bool {
		backend, ok := resources.Services.In(t.Tenant).Get(ingress.Namespace, name)
		return ok && placement.Backs(t, backend)
	})
}

func fillIngress(t *engine.Session, below, original *networkingv1.Ingress) error {
	class := ingressClassOf(t, original)
	// The default may have changed since the Ingress was selected.
	if err := t.Policy.CheckIngressClass("spec.ingressClassName", class); err != nil {
		return err
	}
	if err := checkNewHosts(t, original); err != nil {
		return err
	}
	if err := t.Policy.CheckAnnotations(original.Annotations); err != nil {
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
func withdrawIngress(ctx context.Context, t *engine.Session, key engine.Key) error {
	original, ok := resources.Ingresses.In(t.Tenant).Get(key.Namespace, key.Name)
	if !ok {
		return nil
	}
	if below, ok := resources.Ingresses.In(t.Super).Get(t.Namespace(key.Namespace), key.Name); ok && engine.IsCopy(below, original) {
		if deleted, err := resources.KeepGuarded(ctx, t, resources.Ingresses.In(t.Super), original, below); !deleted {
			return err
		}
	}
	return clearIngressStatus(ctx, t, original)
}

func clearIngressStatus(ctx context.Context, t *engine.Session, original *networkingv1.Ingress) error {
	changed := original.DeepCopy()
	if t.Target != nil || !takeIngressStatus(changed, networkingv1.IngressStatus{}) {
		return nil
	}
	_, err := resources.Ingresses.In(t.Tenant).Patch(ctx, original, changed, "status")
	return err
}

// settleIngress does what follows from the choice to send an Ingress down or not, which a class alone can change.
func settleIngress(ctx context.Context, t *engine.Session, key engine.Key) error {
	original, ok := resources.Ingresses.In(t.Tenant).Get(key.Namespace, key.Name)
	if ok && ingressGoesDown(t, original) {
		t.Refer(key, ingressSecrets(t, original))
		return nil
	}
	if t.Refer(key, nil); !ok || t.Target != nil {
		return nil
	}
	if err := clearIngressStatus(ctx, t, original); err != nil {
		return err
	}
	if ingressIsTenants(t, original) {
		return nil
	}
	return resources.Ingresses.Report(ctx, t, original, checkIngress(t, original))
}
