package show

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/cmdutil"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/inspect/provider"
)

// VersionCommand returns the command that prints the plugin's version and the provider's.
func VersionCommand(f *cmdutil.Factory, pluginVersion string) *cobra.Command {
	var clientOnly bool
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Print the plugin's version and the provider's",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if _, err := fmt.Fprintln(f.Out, "Plugin:", cmp.Or(pluginVersion, unknown)); err != nil || clientOnly {
				return err
			}
			super, err := f.SuperClient()
			if err != nil {
				return err
			}
			deployments, err := provider.Deployments(cmd.Context(), super, provider.Nested)
			if err != nil {
				return err
			}
			_, err = fmt.Fprintln(f.Out, "Provider:", cmp.Or(strings.Join(provider.Versions(deployments), ", "), none))
			return err
		},
	}
	cmd.Flags().BoolVar(&clientOnly, "client", false, "Print only the plugin's, which needs no cluster.")
	return cmd
}
