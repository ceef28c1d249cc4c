package show

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/cmdutil"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/inspect/podtrace"
)

func whyCommand(f *cmdutil.Factory) *cobra.Command {
	var outputFormat format
	cmd := &cobra.Command{
		Use:   "why NAME [NAMESPACE/]POD",
		Short: "Show how far a tenant's pod has come, and what holds it",
		Example: `  # The pod web-0 in the namespace shop of the tenant team-a
  kubectl nested why team-a shop/web-0`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) != 2 {
				return cmdutil.UsageError(cmd, fmt.Errorf("a tenant's NAME and a POD are required, got %d arguments", len(args)))
			}
			return cmdutil.OneTenantName(cmd, args[:1])
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			pod, err := parsePodKey(args[1])
			if err != nil {
				return cmdutil.UsageError(cmd, err)
			}
			return runWhy(cmd.Context(), f, args[0], pod, outputFormat)
		},
	}
	outputFormat.addFlag(cmd.Flags())
	return cmd
}

func parsePodKey(arg string) (client.ObjectKey, error) {
	pod := client.ObjectKey{Namespace: metav1.NamespaceDefault, Name: arg}
	if namespace, name, qualified := strings.Cut(arg, "/"); qualified {
		pod = client.ObjectKey{Namespace: namespace, Name: name}
	}
	if len(validation.IsDNS1123Label(pod.Namespace)) > 0 || len(validation.IsDNS1123Subdomain(pod.Name)) > 0 {
		return pod, fmt.Errorf("%q is neither POD nor NAMESPACE/POD", arg)
	}
	return pod, nil
}

func runWhy(ctx context.Context, f *cmdutil.Factory, name string, pod client.ObjectKey, outputFormat format) error {
	super, t, err := f.Tenant(ctx, name)
	if err != nil {
		return err
	}
	steps, err := podtrace.Trace(ctx, f.Connector(super), t, pod)
	if err != nil {
		return err
	}
	rows := [][]string{{"STEP", "STATE", "DETAIL"}}
	for _, s := range steps {
		rows = append(rows, []string{s.Name, string(s.State), s.Detail})
	}
	return printAs(f.Out, outputFormat, steps, rows)
}
