// Command conformance runs upstream's conformance suite in the sandbox, against the super cluster or a tenant, and
// compares a tenant's results with the super cluster's.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends the program at once.
	context.AfterFunc(ctx, stop)

	if err := newCommand().ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "conformance:", err)
		os.Exit(1)
	}
}

func newCommand() *cobra.Command {
	var o options
	root := &cobra.Command{
		Use:               "conformance",
		Short:             "Run upstream's conformance suite in the sandbox",
		SilenceErrors:     true,
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	root.PersistentFlags().StringVar(&o.target, "target", "trusted", "super, trusted, default or cell")
	root.PersistentFlags().IntVar(&o.procs, "procs", 0, "how many tests run at a time (default: the target's own number)")
	add := func(name, short string, action func(runner, context.Context) error) *cobra.Command {
		command := &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
			r, err := newRunner(o)
			if err != nil {
				return err
			}
			return action(r, cmd.Context())
		}}
		root.AddCommand(command)
		return command
	}
	run := add("run", "Run the suite", runner.suite)
	run.Flags().StringVar(&o.focus, "focus", "", "run only the tests whose name matches this regular expression")
	run.Flags().StringVar(&o.phase, "phase", "", "run only the parallel or only the serial tests")
	add("quick", "Run a short, broad subset", runner.quick)
	add("rerun", "Run again the tests that failed in the last full run", runner.rerun)
	add("report", "Print the results of the last full run", runner.report)
	return root
}
