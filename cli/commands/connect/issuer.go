package connect

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/cmdutil"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/issuer"
)

func issuerCommand(f *cmdutil.Factory) *cobra.Command {
	var dir string
	cmd := &cobra.Command{
		Use:     "issuer NAME --output-dir DIR",
		Short:   "Write the public files by which a cloud or Vault verifies a tenant's ServiceAccount tokens",
		Example: "  kubectl nested issuer team-a --output-dir site/team-a",
		Args:    cmdutil.OneTenantName,
		RunE: func(cmd *cobra.Command, args []string) error {
			if dir == "" {
				return cmdutil.UsageError(cmd, errors.New("--output-dir is required"))
			}
			return runIssuer(cmd.Context(), f, args[0], dir)
		},
	}
	cmd.Flags().StringVar(&dir, "output-dir", "", "The directory that is to be served at the issuer's URL.")
	return cmd
}

func runIssuer(ctx context.Context, f *cmdutil.Factory, name, dir string) error {
	super, key, err := f.Resolve(name)
	if err != nil {
		return err
	}
	site, err := issuer.Read(ctx, super, key)
	if err != nil {
		return err
	}
	for _, file := range site.Files {
		filePath := filepath.Join(dir, filepath.FromSlash(file.Path))
		if err := os.MkdirAll(filepath.Dir(filePath), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(filePath, file.Content, 0o644); err != nil {
			return err
		}
		if _, err := fmt.Fprintln(f.Out, filePath); err != nil {
			return err
		}
	}
	f.Notef("Serve %s at %s, as application/json.", dir, site.URL)
	return nil
}
