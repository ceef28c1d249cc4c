// Package cli assembles `kubectl nested` from the packages under commands.
//
// The commands parse flags, change objects and print. Results go to standard output, and progress, warnings and errors to
// standard error. The packages under inspect, and access and issuer, find things out: they return typed values and print nothing.
package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/access"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/cmdutil"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/commands/connect"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/commands/lifecycle"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/commands/operate"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/commands/show"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/commands/target"
)

// Options connect the commands to the outside world.
type Options struct {
	genericiooptions.IOStreams
	// Dial opens the connections to tenants. Nil means the system's dialer.
	Dial access.DialFunc
	// Version is the plugin's version.
	Version string
}

// Run runs a command line, given without the program's name, and returns the exit code.
func Run(ctx context.Context, args []string, o Options) int {
	f := cmdutil.NewFactory(o.IOStreams, o.Dial)
	root := newRootCommand(f, o.Version)
	root.SetArgs(append([]string{}, args...)) // Cobra reads nil as os.Args.
	root.SetIn(o.In)
	root.SetOut(o.Out)
	root.SetErr(o.ErrOut)
	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	if code, ok := errors.AsType[cmdutil.ExitError](err); ok {
		return int(code)
	}
	f.Notef("%s", errorLine(err))
	return 1
}

func newRootCommand(f *cmdutil.Factory, pluginVersion string) *cobra.Command {
	root := &cobra.Command{
		Use:           "kubectl-nested",
		Short:         "Manage tenants: Kubernetes clusters whose control planes and pods run in this one",
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl nested"},
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	f.ConfigFlags.AddFlags(root.PersistentFlags())
	addGroup(root, "Change tenants:", slices.Concat(lifecycle.Commands(f), operate.Commands(f))...)
	addGroup(root, "Reach a tenant:", connect.Commands(f)...)
	addGroup(root, "Look and troubleshoot:", show.Commands(f)...)
	addGroup(root, "Use other super clusters:", target.Command(f))
	root.AddCommand(show.VersionCommand(f, pluginVersion))
	cmdutil.AddCompletions(f, root)
	root.SetFlagErrorFunc(cmdutil.UsageError)
	return root
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = title
	}
	root.AddCommand(commands...)
}

// errorLine words an error as kubectl does.
func errorLine(err error) string {
	if reason := apierrors.ReasonForError(err); reason != "" {
		return fmt.Sprintf("Error from server (%s): %v", reason, err)
	}
	return "error: " + err.Error()
}
