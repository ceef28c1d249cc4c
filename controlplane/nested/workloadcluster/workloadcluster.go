// Package workloadcluster makes the changes that a control plane needs inside the tenant, through the tenant's own API.
// Each is safe to repeat.
package workloadcluster

import (
	"cmp"
	"context"
	"crypto"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"

	"github.com/go-jose/go-jose/v4"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/util/keyutil"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/paging"
)

// pageSize keeps the two pages that the pager holds within the manager's memory, even with the largest objects.
const pageSize = 25

// aggregatorCAs is the ConfigMap in kube-system with the CAs that aggregated servers trust.
const aggregatorCAs = "extension-apiserver-authentication"

// Rewrite makes the API server store every object of the resources again. An update that changes nothing has that effect
// only if the stored form differs from the form that the API server now writes.
func Rewrite(ctx context.Context, tenant client.Client, resources []string) error {
	var failures []error
	for _, resource := range resources {
		failures = append(failures, rewrite(ctx, tenant, schema.ParseGroupResource(resource)))
	}
	return errors.Join(failures...)
}

func rewrite(ctx context.Context, tenant client.Client, resource schema.GroupResource) error {
	// The mapper forgives a singular or a missing group. The API server does not, and encrypts nothing for those.
	found, err := tenant.RESTMapper().ResourcesFor(resource.WithVersion(""))
	if err != nil && !meta.IsNoMatchError(err) {
		return err
	}
	i := slices.IndexFunc(found, func(r schema.GroupVersionResource) bool { return r.GroupResource() == resource })
	if i < 0 {
		return fmt.Errorf("the tenant has no resource %s; give the plural and the group, as in deployments.apps", resource)
	}
	kind, err := tenant.RESTMapper().KindFor(found[i])
	if err != nil {
		return err
	}
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(kind)
	return each(ctx, tenant, list, nil, func(obj client.Object) error {
		// After a conflict, the other writer has stored the object.
		if err := tenant.Update(ctx, obj); client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
			return fmt.Errorf("%s %s: %w", resource, client.ObjectKeyFromObject(obj), err)
		}
		return nil
	})
}

// ReissueTokens empties each Secret with a ServiceAccount token that another key signed. The token controller then fills
// it again.
func ReissueTokens(ctx context.Context, tenant client.Client, signingKey []byte) error {
	current, err := keyID(signingKey)
	if err != nil {
		return err
	}
	return each(ctx, tenant, &corev1.SecretList{}, client.MatchingFields{"type": string(corev1.SecretTypeServiceAccountToken)}, func(obj client.Object) error {
		secret := obj.(*corev1.Secret)
		token, err := jose.ParseSignedCompact(string(secret.Data[corev1.ServiceAccountTokenKey]), []jose.SignatureAlgorithm{jose.RS256, jose.ES256, jose.ES384, jose.ES512})
		if err != nil || token.Signatures[0].Header.KeyID == current || (secret.Immutable != nil && *secret.Immutable) {
			return nil
		}
		delete(secret.Data, corev1.ServiceAccountTokenKey)
		return client.IgnoreNotFound(tenant.Update(ctx, secret))
	})
}

// keyID returns the kid that Kubernetes puts in the tokens that a key signs.
func keyID(privatePEM []byte) (string, error) {
	private, err := keyutil.ParsePrivateKeyPEM(privatePEM)
	if err != nil {
		return "", err
	}
	signer, ok := private.(crypto.Signer)
	if !ok {
		return "", errors.New("the private key cannot sign")
	}
	public, err := x509.MarshalPKIXPublicKey(signer.Public())
	sum := sha256.Sum256(public)
	return base64.RawURLEncoding.EncodeToString(sum[:]), err
}

// ResetAggregatorCAs deletes the list of CAs that aggregated servers trust, which the API server then writes again. The
// API server itself only ever adds to the list.
func ResetAggregatorCAs(ctx context.Context, tenant client.Client) error {
	trusted := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: aggregatorCAs}}
	return client.IgnoreNotFound(tenant.Delete(ctx, trusted))
}

// each goes on past an object that fails, and returns the first failure.
func each(ctx context.Context, tenant client.Reader, empty client.ObjectList, fields client.MatchingFields, visit func(client.Object) error) (failure error) {
	err := paging.Each(ctx, tenant, empty, pageSize, func(obj client.Object) error {
		failure = cmp.Or(failure, visit(obj))
		return nil
	}, fields)
	return cmp.Or(failure, err)
}
