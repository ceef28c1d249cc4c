// Package issuer builds the OpenID Connect files with which others verify a tenant's ServiceAccount tokens.
package issuer

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/cluster-api/util/secret"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/inspect/tenant"
)

// Site is a set of public files, and the URL at which they must be served.
type Site struct {
	URL   string
	Files []File
}

// Read returns the files for a tenant's issuer. It asks only the super cluster, so it works when the tenant cannot be
// reached, and before a new issuer is in use.
func Read(ctx context.Context, super client.Reader, key client.ObjectKey) (Site, error) {
	t, err := tenant.Get(ctx, super, key)
	if err != nil {
		return Site{}, err
	}
	if !t.HasControlPlane() {
		return Site{}, fmt.Errorf("tenant %q has no NestedControlPlane, so its issuer is not known", key.Name)
	}
	issuerURL := t.ControlPlane.Spec.ServiceAccountIssuer
	if issuerURL == "" {
		return Site{}, fmt.Errorf("tenant %q has the default issuer, which nothing outside it can reach: set spec.serviceAccountIssuer of NestedControlPlane %s",
			key.Name, t.ControlPlane.Name)
	}
	tokenKey, name := &corev1.Secret{}, secret.Name(t.Cluster.Name, secret.ServiceAccount)
	err = super.Get(ctx, client.ObjectKey{Namespace: key.Namespace, Name: name}, tokenKey)
	if apierrors.IsNotFound(err) {
		return Site{}, fmt.Errorf("tenant %q has no token key yet: %s", key.Name, t.BlockingCondition())
	}
	if err != nil {
		return Site{}, err
	}
	files, err := buildFiles(issuerURL, tokenKey.Data[corev1.TLSCertKey])
	if err != nil {
		return Site{}, fmt.Errorf("the Secret %q: %w", name, err)
	}
	return Site{URL: issuerURL, Files: files}, nil
}
