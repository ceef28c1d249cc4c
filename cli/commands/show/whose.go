package show

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/cmdutil"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/inspect/message"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/inspect/origin"
)

func whoseCommand(f *cmdutil.Factory) *cobra.Command {
	var outputFormat format
	cmd := &cobra.Command{
		Use:   "whose (TYPE NAME | TYPE/NAME)",
		Short: "Name the tenant of an object of the super cluster, and what it is called there",
		Example: `  kubectl nested whose pod web-0 -n team-a-shop-5hdr2lwvq7xkbm3c

  # A volume leads to its claim, and a cell to its pod
  kubectl nested whose pv/pvc-8c1f0a6e`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 {
				args = strings.Split(args[0], "/")
			}
			if len(args) != 2 || args[0] == "" || args[1] == "" {
				return cmdutil.UsageError(cmd, errors.New("a TYPE and a NAME are required"))
			}
			return runWhose(cmd.Context(), f, args[0], args[1], outputFormat)
		},
	}
	outputFormat.addFlag(cmd.Flags())
	return cmd
}

func runWhose(ctx context.Context, f *cmdutil.Factory, resourceType, name string, outputFormat format) error {
	super, key, err := f.Resolve(name)
	if err != nil {
		return err
	}
	// Unlike the client's mapper, kubectl's knows short names.
	mapper, err := f.ConfigFlags.ToRESTMapper()
	if err != nil {
		return err
	}
	kind, err := mapper.KindFor(schema.ParseGroupResource(resourceType).WithVersion(""))
	if err != nil {
		return fmt.Errorf("the super cluster has no resource type %q: %w", resourceType, err)
	}
	o, err := origin.Find(ctx, super, kind, key)
	if err != nil {
		return err
	}
	if o.Tenant == "" && o.TenantID == "" {
		return fmt.Errorf("%s %q belongs to no tenant", kind.Kind, name)
	}
	return printAs(f.Out, outputFormat, o, [][]string{
		{"TENANT", "KIND", "NAMESPACE", "NAME", "ID"},
		{cmp.Or(o.Tenant, "<deleted>"), o.Kind, cmp.Or(message.OneLine(o.Namespace), none), cmp.Or(message.OneLine(o.Name), none), cmp.Or(o.TenantID, none)},
	})
}
