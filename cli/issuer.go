package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/cluster-api/util/secret"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func (a *app) issuerCommand() *cobra.Command {
	var dir string
	cmd := &cobra.Command{
		Use:     "issuer NAME --output-dir DIR",
		Short:   "Write the public files by which a cloud or Vault verifies a tenant's ServiceAccount tokens",
		Example: "  kubectl nested issuer team-a --output-dir site/team-a",
		Args:    oneName,
		RunE: func(cmd *cobra.Command, args []string) error {
			if dir == "" {
				return usageError(cmd, errors.New("--output-dir is required"))
			}
			return a.issuer(cmd.Context(), args[0], dir)
		},
	}
	cmd.Flags().StringVar(&dir, "output-dir", "", "The directory that is to be served at the issuer's URL.")
	return cmd
}

// issuer asks only the super cluster, so it works where the tenant is out of reach, and before a new issuer is in use.
func (a *app) issuer(ctx context.Context, name, dir string) error {
	key, err := a.key(name)
	if err != nil {
		return err
	}
	super, err := a.connect()
	if err != nil {
		return err
	}
	issuer, publicKeys, err := readIssuer(ctx, super, key)
	if err != nil {
		return err
	}
	files, err := issuerFiles(issuer, publicKeys)
	if err != nil {
		return fmt.Errorf("the Secret %q: %w", secret.Name(name, secret.ServiceAccount), err)
	}
	for _, file := range files {
		path := filepath.Join(dir, filepath.FromSlash(file.path))
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path, file.content, 0o644); err != nil {
			return err
		}
		if _, err := fmt.Fprintln(a.Out, path); err != nil {
			return err
		}
	}
	a.notef("Serve %s at %s, as application/json.", dir, issuer)
	return nil
}

func readIssuer(ctx context.Context, super client.Reader, key client.ObjectKey) (issuer string, publicKeys []byte, err error) {
	t, err := readTenant(ctx, super, key)
	if err != nil {
		return "", nil, err
	}
	issuer = t.controlPlane.Spec.ServiceAccountIssuer
	switch {
	case !t.exists():
		return "", nil, notFound(key)
	case t.controlPlane.UID == "":
		return "", nil, fmt.Errorf("tenant %q has no NestedControlPlane, so its issuer is not known", key.Name)
	case issuer == "":
		return "", nil, fmt.Errorf("tenant %q has the default issuer, which nothing outside it can reach: set %s of NestedControlPlane %s",
			key.Name, issuerField, t.controlPlane.Name)
	}
	stored := &corev1.Secret{}
	err = super.Get(ctx, client.ObjectKey{Namespace: key.Namespace, Name: secret.Name(key.Name, secret.ServiceAccount)}, stored)
	if apierrors.IsNotFound(err) {
		return "", nil, fmt.Errorf("tenant %q has no token key yet: %s", key.Name, t.obstacle())
	}
	return issuer, stored.Data[corev1.TLSCertKey], err
}
