package show

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/client-go/discovery"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/cmdutil"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/inspect/doctor"
)

func doctorCommand(f *cmdutil.Factory) *cobra.Command {
	var outputFormat format
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check that the super cluster can run tenants, and say what to do if not",
		Long:  "Check that the super cluster can run tenants, and say what to do if not. It changes nothing, and exits with 1 if a check fails.",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return runDoctor(cmd.Context(), f, outputFormat) },
	}
	outputFormat.addFlag(cmd.Flags())
	return cmd
}

func runDoctor(ctx context.Context, f *cmdutil.Factory, outputFormat format) error {
	super, config, err := f.UncheckedClient()
	if err != nil {
		return err
	}
	server, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return err
	}
	serverVersion, err := server.ServerVersion()
	if err != nil {
		return fmt.Errorf("reaching the cluster at %s: %w; choose the super cluster with --context", config.Host, err)
	}
	findings := doctor.Run(ctx, super, serverVersion, f.Connector(super))

	rows := [][]string{{"CHECK", "RESULT", "DETAIL"}}
	for _, finding := range findings {
		rows = append(rows, []string{finding.Check, string(finding.Result), finding.Detail})
		if finding.Remedy != "" {
			rows = append(rows, []string{"", "", "Remedy: " + finding.Remedy})
		}
	}
	if err := printAs(f.Out, outputFormat, findings, rows); err != nil {
		return err
	}
	if slices.ContainsFunc(findings, func(finding doctor.Finding) bool { return finding.Result == doctor.Failed }) {
		return cmdutil.ExitError(1)
	}
	return nil
}
