package controllers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/secret"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/serverconfig"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/pki"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/ssa"
)

// authorityNames are the common names of a tenant's CAs.
var authorityNames = map[secret.Purpose]string{secret.ClusterCA: "kubernetes", secret.EtcdCA: "etcd-ca", secret.FrontProxyCA: "front-proxy-ca"}

// roots are what all of a tenant's certificates and tokens come from.
type roots struct {
	cluster, etcd, proxy *pki.Authority
	// bridge lets a client that knows only an earlier CA of the tenant's verify its servers.
	bridge  []byte
	tokens  pki.Pair
	storage serverconfig.StorageKeys
	// serving is the certificate of the provider's serving CA.
	serving []byte
}

func (r *controlPlaneReconciler) ensureRoots(ctx context.Context, s *scope) error {
	serving := &corev1.Secret{}
	if err := r.Get(ctx, r.servingAuthority(), serving); err != nil {
		return fmt.Errorf("reading the provider's serving CA: %w", err)
	}
	stored := map[secret.Purpose]*corev1.Secret{}
	for _, purpose := range workload.KeySecrets {
		var err error
		if stored[purpose], err = r.ensureRoot(ctx, s, purpose); err != nil {
			return err
		}
	}
	if err := r.beginRotation(ctx, s, stored); err != nil {
		return err
	}
	for purpose, root := range stored {
		if err := r.writeRoot(ctx, s, root, func() (ssa.Data, error) { return s.advanceRoot(purpose, root) }); err != nil {
			return err
		}
	}
	s.roots = roots{
		serving: pki.FromData(serving.Data).Cert, bridge: stored[secret.ClusterCA].Data[pki.BridgeFile],
		tokens: pki.FromData(stored[secret.ServiceAccount].Data), storage: stored[names.StorageKey].Data,
	}
	const pair = "tls.crt and tls.key"
	var expiry metav1.Time
	load := func(purpose secret.Purpose, into **pki.Authority) (err error) {
		if *into, err = pki.LoadAuthority(pki.FromData(stored[purpose].Data), s.Now); err == nil && (expiry.IsZero() || (*into).NotAfter().Before(expiry.Time)) {
			expiry.Time = (*into).NotAfter()
		}
		return s.unusable(purpose, pair, err)
	}
	err := errors.Join(
		load(secret.ClusterCA, &s.roots.cluster), load(secret.EtcdCA, &s.roots.etcd), load(secret.FrontProxyCA, &s.roots.proxy),
		s.unusable(secret.ServiceAccount, pair, pki.CheckTokenKey(s.roots.tokens)),
		s.unusable(names.StorageKey, "keys", s.roots.storage.Check()),
	)
	s.cp.Status.AuthorityExpiresAt = expiry
	return err
}

// ensureRoot reads a Secret that a user may have brought. It makes a missing one only before anything depends on it:
// later, a new one would lock out everyone who holds a credential, or leave the data unreadable.
func (r *controlPlaneReconciler) ensureRoot(ctx context.Context, s *scope, purpose secret.Purpose) (*corev1.Secret, error) {
	key, found := s.secretKey(purpose), &corev1.Secret{}
	err := r.Get(ctx, key, found)
	switch {
	case err == nil && s.leftOver(found):
		return nil, fmt.Errorf("the Secret %s is left from an earlier tenant, whose credentials would be valid in this one: delete it, "+
			"or remove its label %s to use it as your own", key.Name, keys.ControlPlane)
	case !apierrors.IsNotFound(err):
		return found, err
	case purpose == names.StorageKey && s.initialized() && s.cp.Status.Encryption.Readable:
		return nil, fmt.Errorf("the Secret %s is missing: restore it, as etcd's data cannot be read without it", key.Name)
	case purpose != names.StorageKey && s.initialized():
		return nil, fmt.Errorf("the Secret %s is missing: restore it, or create a new one if all that it signed may become invalid", key.Name)
	case purpose == names.StorageKey:
		return r.createRoot(ctx, s, purpose, serverconfig.NewStorageKeys())
	}
	pair, err := s.generate(purpose, "")
	if err != nil {
		return nil, err
	}
	return r.createRoot(ctx, s, purpose, pair.Data())
}

func (s *scope) generate(purpose secret.Purpose, suffix string) (pki.Pair, error) {
	if purpose == secret.ServiceAccount {
		return pki.NewTokenKey()
	}
	return pki.NewAuthority(authorityNames[purpose]+suffix, s.Now)
}

// advanceRoot returns what one of our own Secrets is to hold now.
func (s *scope) advanceRoot(purpose secret.Purpose, stored *corev1.Secret) (ssa.Data, error) {
	root, rotation := pki.Root(stored.Data), s.cp.Status.Rotation
	if purpose == names.StorageKey || len(root[corev1.TLSCertKey]) == 0 {
		return root, nil
	}
	if rotation.Active() && rotation.Phase != v1alpha1.Retiring && slices.Contains(rotation.Secrets, stored.Name) {
		if rotation.Phase != v1alpha1.Trusting {
			return root.Switch()
		}
		// With its predecessor's name, the bridge between them would look self-signed.
		return root.Trust(func() (pki.Pair, error) { return s.generate(purpose, "-"+strconv.FormatInt(s.Now.Unix(), 10)) })
	}
	root = root.DropOthers()
	// A token key is no CA, and a damaged one is reported when it is loaded.
	if renewed, err := pki.RenewAuthority(pki.FromData(root), s.Now); err == nil {
		root[corev1.TLSCertKey] = renewed.Cert
	}
	return root, nil
}

func (r *controlPlaneReconciler) createRoot(ctx context.Context, s *scope, purpose secret.Purpose, data ssa.Data) (*corev1.Secret, error) {
	root := s.secret(s.secretKey(purpose).Name, "")
	root.Data = data
	if err := r.holdRoot(s, root); err != nil {
		return nil, err
	}
	return root, r.Client.Create(ctx, root, ssa.FieldManager)
}

// writeRoot gives a Secret the content that next returns. One that a user brought is never changed.
func (r *controlPlaneReconciler) writeRoot(ctx context.Context, s *scope, root *corev1.Secret, next func() (ssa.Data, error)) (err error) {
	if !s.madeRoot(root) {
		return nil
	}
	before := root.DeepCopy()
	if root.Data, err = next(); err != nil {
		return fmt.Errorf("the Secret %s: %w", root.Name, err)
	}
	if err := r.holdRoot(s, root); err != nil || equality.Semantic.DeepEqual(before, root) {
		return err
	}
	return r.Client.Update(ctx, root, ssa.FieldManager)
}

// holdRoot marks a Secret as ours. One that is to be retained has no owner, or the garbage collector could take it.
func (r *controlPlaneReconciler) holdRoot(s *scope, root *corev1.Secret) error {
	if s.inherits(root) && !s.recorded() {
		return nil
	}
	if s.retains() {
		root.OwnerReferences = slices.DeleteFunc(root.OwnerReferences, s.isControlPlane)
		metav1.SetMetaDataAnnotation(&root.ObjectMeta, keys.RetainVolumes, byControlPlane)
		return nil
	}
	delete(root.Annotations, keys.RetainVolumes)
	return controllerutil.SetControllerReference(s.cp, root, r.Client.Scheme())
}

// inherits reports whether a Secret was retained from an earlier control plane. What that one left stays so until this
// one has served: a failed attempt to bring a tenant back is often deleted.
func (s *scope) inherits(root *corev1.Secret) bool {
	return !s.initialized() && root.Annotations[keys.RetainVolumes] == byControlPlane
}

// madeRoot tells the provider's Secrets from those that users brought. A tool that re-creates one keeps its labels, and
// drops its owner or leaves it with another UID.
func (s *scope) madeRoot(root *corev1.Secret) bool {
	if owner := metav1.GetControllerOf(root); owner != nil {
		return s.isControlPlane(*owner)
	}
	return root.Labels[keys.ControlPlane] == names.Label(s.cp.Name) || root.Annotations[keys.RetainVolumes] == byControlPlane
}

func (s *scope) isControlPlane(ref metav1.OwnerReference) bool {
	return ref.Kind == v1alpha1.NestedControlPlaneKind && ref.Name == s.cp.Name
}

// leftOver reports whether a new tenant has found a Secret that the provider made for another, and did not retain.
func (s *scope) leftOver(root *corev1.Secret) bool {
	if s.initialized() || s.nestedCluster == nil || metav1.HasAnnotation(s.nestedCluster.ObjectMeta, keys.Identity) {
		return false
	}
	id := s.nestedCluster.Spec.TenantID
	return (id == "" || id == string(s.nestedCluster.UID)) && s.madeRoot(root) && !metav1.IsControlledBy(root, s.cp) && !s.inherits(root)
}

func (s *scope) unusable(purpose secret.Purpose, what string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the Secret %s has no usable %s: %w", s.secretKey(purpose).Name, what, err)
}

func (s *scope) secretKey(purpose secret.Purpose) client.ObjectKey {
	return client.ObjectKey{Namespace: s.tenant.Namespace, Name: secret.Name(s.tenant.Cluster, purpose)}
}

// secret returns an empty Secret with the type and label by which Cluster API knows it.
func (s *scope) secret(name, component string) *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.tenant.Namespace, Name: name, Labels: s.tenant.Labels(component)},
		Type:       clusterv1.ClusterSecretType,
	}
}
