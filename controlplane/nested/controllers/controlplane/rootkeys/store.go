package rootkeys

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/cluster-api/util/secret"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/phase"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/scope"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/serverconfig"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/pki"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/ssa"
)

// Store reads and writes the root keys' Secrets. It never changes one that a user brought.
type Store struct {
	phase.Clients
}

// Ensure reads a Secret that a user may have brought. It makes a missing one only before anything depends on it:
// later, a new one would lock out everyone who holds a credential, or leave the data unreadable.
func (r Store) Ensure(ctx context.Context, s *scope.Scope, purpose secret.Purpose) (*corev1.Secret, error) {
	key, found := s.SecretKey(purpose), &corev1.Secret{}
	err := r.Get(ctx, key, found)
	switch {
	case err == nil && leftOver(s, found):
		return nil, fmt.Errorf("the Secret %s is left from an earlier tenant, whose credentials would be valid in this one: delete it, "+
			"or remove its label %s to use it as your own", key.Name, keys.ControlPlane)
	case !apierrors.IsNotFound(err):
		return found, err
	case purpose == names.StorageKey && s.Initialized() && s.ControlPlane.Status.Encryption.Readable:
		return nil, fmt.Errorf("the Secret %s is missing: restore it, as etcd's data cannot be read without it", key.Name)
	case purpose != names.StorageKey && s.Initialized():
		return nil, fmt.Errorf("the Secret %s is missing: restore it, or create a new one if all that it signed may become invalid", key.Name)
	case purpose == names.StorageKey:
		return r.Create(ctx, s, purpose, serverconfig.NewStorageKeys())
	}
	pair, err := generate(s, purpose, "")
	if err != nil {
		return nil, err
	}
	return r.Create(ctx, s, purpose, pair.Data())
}

func generate(s *scope.Scope, purpose secret.Purpose, suffix string) (pki.Pair, error) {
	if purpose == secret.ServiceAccount {
		return pki.NewTokenKey()
	}
	return pki.NewAuthority(AuthorityNames[purpose]+suffix, s.Now)
}

// Create creates a root key's Secret with the given content.
func (r Store) Create(ctx context.Context, s *scope.Scope, purpose secret.Purpose, data ssa.Data) (*corev1.Secret, error) {
	root := s.NewSecret(s.SecretKey(purpose).Name, "")
	root.Data = data
	if err := r.Adopt(s, root); err != nil {
		return nil, err
	}
	return root, r.Client.Create(ctx, root, ssa.FieldManager)
}

// Write gives a Secret the content that next returns. One that a user brought is never changed.
func (r Store) Write(ctx context.Context, s *scope.Scope, root *corev1.Secret, next func() (ssa.Data, error)) (err error) {
	if !s.OwnsSecret(root) {
		return nil
	}
	before := root.DeepCopy()
	if root.Data, err = next(); err != nil {
		return fmt.Errorf("the Secret %s: %w", root.Name, err)
	}
	if err := r.Adopt(s, root); err != nil || equality.Semantic.DeepEqual(before, root) {
		return err
	}
	return r.Client.Update(ctx, root, ssa.FieldManager)
}

// Adopt marks a Secret as the provider's. One that is to be retained has no owner, or the garbage collector could take it.
func (r Store) Adopt(s *scope.Scope, root *corev1.Secret) error {
	if s.Inherits(root) && !s.Recorded() {
		return nil
	}
	if s.Retains() {
		root.OwnerReferences = slices.DeleteFunc(root.OwnerReferences, s.IsControlPlane)
		metav1.SetMetaDataAnnotation(&root.ObjectMeta, keys.RetainVolumes, scope.ByControlPlane)
		return nil
	}
	delete(root.Annotations, keys.RetainVolumes)
	return controllerutil.SetControllerReference(s.ControlPlane, root, r.Client.Scheme())
}

// leftOver reports whether a new tenant has found a Secret that the provider made for another, and did not retain.
func leftOver(s *scope.Scope, root *corev1.Secret) bool {
	if s.Initialized() || s.NestedCluster == nil || metav1.HasAnnotation(s.NestedCluster.ObjectMeta, keys.Identity) {
		return false
	}
	id := s.NestedCluster.Spec.TenantID
	return (id == "" || id == string(s.NestedCluster.UID)) && s.OwnsSecret(root) && !metav1.IsControlledBy(root, s.ControlPlane) && !s.Inherits(root)
}
