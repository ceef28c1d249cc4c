package custom

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

// syncResults copies into the tenant the Secrets that were made for an object. There they are Secrets like any other, and
// are copied back under their own names when a pod mounts them.
func syncResults(ctx context.Context, s *engine.Session, tr *translation, copied *unstructured.Unstructured) error {
	var errs []error
	for superName, name := range tr.results {
		// Only the syncer's own Secrets are cached: the others of the super cluster have no business in this process.
		made, ok, err := resources.Secrets.In(s.Super).Fetch(ctx, copied.GetNamespace(), superName)
		if ok && made.Type != corev1.SecretTypeServiceAccountToken {
			err = errors.Join(tieTo(ctx, s, made, copied), putResult(ctx, s, tr.original, name, made))
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// tieTo has the super cluster delete a Secret with the copy that it was made for.
func tieTo(ctx context.Context, s *engine.Session, made *corev1.Secret, copied *unstructured.Unstructured) error {
	if slices.ContainsFunc(made.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.UID == copied.GetUID() }) {
		return nil
	}
	changed := made.DeepCopy()
	changed.OwnerReferences = append(changed.OwnerReferences, ownerReference(copied))
	_, err := resources.Secrets.In(s.Super).Patch(ctx, made, changed)
	return err
}

func putResult(ctx context.Context, s *engine.Session, original *unstructured.Unstructured, name string, made *corev1.Secret) error {
	secrets := resources.Secrets.In(s.Tenant)
	want := &corev1.Secret{ObjectMeta: translate.ManagedMeta(original.GetNamespace(), name), Type: made.Type, Data: made.Data}
	owner := ownerReference(original)
	owner.Controller = new(true)
	want.OwnerReferences = []metav1.OwnerReference{owner}
	if existing, ok := secrets.Get(want.Namespace, name); ok {
		maker := metav1.GetControllerOfNoCopy(existing)
		if !translate.IsManaged(existing) || maker == nil || maker.Kind != owner.Kind || maker.Name != owner.Name {
			return policy.Refuse("the Secret %q exists and was not made for this object; delete it or use another name", name)
		}
		// The type is immutable. The deletion's event enqueues the object again.
		if existing.Type != want.Type {
			return secrets.Delete(ctx, existing)
		}
	}
	_, err := secrets.Put(ctx, want, func(existing, want *corev1.Secret) {
		existing.Data, existing.OwnerReferences = want.Data, want.OwnerReferences
	})
	return err
}

func ownerReference(obj *unstructured.Unstructured) metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: obj.GetAPIVersion(), Kind: obj.GetKind(), Name: obj.GetName(), UID: obj.GetUID()}
}

// enqueueMaker returns a handler that enqueues the object for which a tenant's Secret was synced from the super cluster.
func enqueueMaker(r resource) func(*engine.Session, engine.Change[*corev1.Secret]) {
	return func(s *engine.Session, c engine.Change[*corev1.Secret]) {
		if maker := metav1.GetControllerOfNoCopy(c.Last); maker != nil && maker.Kind == r.Kind && translate.IsManaged(c.Last) {
			s.Enqueue(r.Key(c.Last.Namespace, maker.Name))
		}
	}
}
