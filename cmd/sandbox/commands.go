package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/keeper"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/parts"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/state"
)

func newCommand() *cobra.Command {
	s := &sandbox.Sandbox{Out: os.Stdout, Progress: os.Stderr}
	root := &cobra.Command{
		Use:   "sandbox",
		Short: "Run a real Kubernetes cluster on this machine, with the provider installed",
		Long: "Run a real Kubernetes cluster on this machine, with the provider installed.\n\n" +
			state.NameVariable + "=NAME picks one of several sandboxes, which can run side by side.",
		SilenceErrors:     true,
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
		PersistentPreRunE: func(*cobra.Command, []string) (err error) {
			s.Dir, err = state.Named(os.Getenv(state.NameVariable))
			return err
		},
	}
	root.AddCommand(upCommand(s), execCommand(s), playCommand(s),
		&cobra.Command{
			Use:   "down",
			Short: "End the sandbox and remove everything but the cache",
			Args:  cobra.NoArgs,
			RunE:  func(cmd *cobra.Command, _ []string) error { return s.Down(cmd.Context()) },
		},
		&cobra.Command{
			Use:   "status",
			Short: "Say how to use the sandbox, or fail if it is not up",
			Args:  cobra.NoArgs,
			RunE:  func(cmd *cobra.Command, _ []string) error { return s.Status(cmd.Context()) },
		},
		&cobra.Command{
			Use:   "load IMAGE|FILE",
			Short: "Bring in an image from Docker, a registry, an archive or an OCI layout",
			Args:  cobra.ExactArgs(1),
			RunE:  func(cmd *cobra.Command, args []string) error { return s.Load(cmd.Context(), args[0]) },
		},
		&cobra.Command{
			Use:   "offline CLUSTERCTL-CONFIG",
			Short: "Stand in for what clusterctl init downloads, to try a release's install on a bare sandbox",
			Args:  cobra.ExactArgs(1),
			RunE:  func(cmd *cobra.Command, args []string) error { return s.Offline(cmd.Context(), args[0]) },
		},
		&cobra.Command{
			Use:   "kubernetes [VERSION...]",
			Short: "Bring in further Kubernetes releases for tenants: " + parts.Oldest.Version + ", " + parts.Newest.Version + " or both",
			RunE:  func(cmd *cobra.Command, args []string) error { return s.AddReleases(cmd.Context(), args) },
		},
	)
	return root
}

func upCommand(s *sandbox.Sandbox) *cobra.Command {
	var o sandbox.Options
	up := &cobra.Command{
		Use:   "up",
		Short: "Start the sandbox, or bring a running one up to date with the checkout",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return s.Up(cmd.Context(), o) },
	}
	up.Flags().BoolVar(&o.Bare, "bare", false, "install neither Cluster API nor the provider")
	up.Flags().IntVar(&o.Targets, "targets", 0, "also run this many further clusters, each a Target that the shipped profiles allow")
	up.Flags().StringVar(&o.Domain, "domain", "", "the super cluster's DNS domain (default "+sandbox.DefaultDomain+")")
	up.Flags().StringVar(&o.Driver, "driver", "",
		"local (Linux namespaces) or kind (Docker; untested) (default "+sandbox.DefaultDriver+")")
	return up
}

func execCommand(s *sandbox.Sandbox) *cobra.Command {
	exec := &cobra.Command{
		Use:   "exec -- COMMAND [ARG...]",
		Short: "Run a command on the sandbox's network, as the super cluster's admin",
		Args:  cobra.MinimumNArgs(1),
		RunE:  func(_ *cobra.Command, args []string) error { return s.Exec(args) },
	}
	exec.Flags().SetInterspersed(false)
	return exec
}

func playCommand(s *sandbox.Sandbox) *cobra.Command {
	return &cobra.Command{
		Use:                keeper.Subcommand + " DIR ROLE [ARG...]",
		Hidden:             true,
		DisableFlagParsing: true,
		Args:               cobra.MinimumNArgs(2),
		// Inside the namespaces the user id is another, so the directory is given and not derived.
		PersistentPreRun: func(_ *cobra.Command, args []string) { s.Dir = state.Dir(args[0]) },
		RunE:             func(cmd *cobra.Command, args []string) error { return s.RunRole(cmd.Context(), args[1], args[2:]) },
	}
}
