// Package connect holds the commands with which people and other systems use a tenant: kubeconfig, connect and issuer.
package connect

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/access"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/cmdutil"
)

// Commands returns the package's commands.
func Commands(f *cmdutil.Factory) []*cobra.Command {
	return []*cobra.Command{kubeconfigCommand(f), connectCommand(f), issuerCommand(f)}
}

func lookupAPIServer(ctx context.Context, f *cmdutil.Factory, name string) (*access.APIServer, error) {
	super, key, err := f.Resolve(name)
	if err != nil {
		return nil, err
	}
	apiServer, err := f.Connector(super).Lookup(ctx, key)
	if err != nil {
		return nil, err
	}
	return apiServer, apiServer.Tenant.CheckClaimed()
}
