// Package lifecycle holds the commands that create and delete tenants: create, adopt, restore, delete and undelete.
package lifecycle

import (
	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/cmdutil"
)

// Commands returns the package's commands.
func Commands(f *cmdutil.Factory) []*cobra.Command {
	return []*cobra.Command{createCommand(f), adoptCommand(f), restoreCommand(f), deleteCommand(f), undeleteCommand(f)}
}

// ignoreForbidden is for reads that a user who may create and delete tenants need not be allowed to make.
func ignoreForbidden(err error) error {
	if apierrors.IsForbidden(err) {
		return nil
	}
	return err
}
