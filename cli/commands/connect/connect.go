package connect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/access"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/cmdutil"
)

func connectCommand(f *cmdutil.Factory) *cobra.Command {
	var port uint16
	cmd := &cobra.Command{
		Use:   "connect NAME [-- COMMAND [ARG...]]",
		Short: "Reach a tenant through the super cluster's API server, with nothing exposed",
		Example: `  # Run one command, or a shell, with KUBECONFIG set
  kubectl nested connect team-a -- kubectl get pods

  # Print a kubeconfig's path, and forward until Ctrl-C
  kubectl nested connect team-a`,
		Args: func(cmd *cobra.Command, args []string) error {
			if dash := cmd.ArgsLenAtDash(); dash >= 0 {
				args = args[:dash]
			}
			return cmdutil.OneTenantName(cmd, args)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			return runConnect(cmd.Context(), f, args[0], port, args[1:])
		},
	}
	cmd.Flags().Uint16Var(&port, "local-port", 0, "The port to listen on, at 127.0.0.1. The default is a free one.")
	return cmd
}

func runConnect(ctx context.Context, f *cmdutil.Factory, name string, port uint16, command []string) error {
	apiServer, err := lookupAPIServer(ctx, f, name)
	if err != nil {
		return err
	}
	if apiServer.Service == nil {
		return cmp.Or(apiServer.ServiceErr, fmt.Errorf("tenant %q has no Service to forward to", name))
	}
	// Ctrl-C must not end the forwarding, because the user's command may be a shell that keeps running.
	forwardCtx, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	endpoint, err := apiServer.Forward(forwardCtx, port)
	if err != nil {
		return err
	}
	cluster := access.CurrentCluster(apiServer.Kubeconfig)
	cluster.Server, cluster.ProxyURL = endpoint, ""

	dir, err := os.MkdirTemp("", "kubectl-nested-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	kubeconfigPath := filepath.Join(dir, "kubeconfig")
	if err := clientcmd.WriteToFile(*apiServer.Kubeconfig, kubeconfigPath); err != nil {
		return err
	}
	if len(command) > 0 {
		return runWithKubeconfig(f.IOStreams, kubeconfigPath, command)
	}
	f.Notef("Forwarding %s to tenant %q until Ctrl-C. In another shell:", endpoint, name)
	if _, err := fmt.Fprintln(f.Out, "export KUBECONFIG="+shellescape.Quote(kubeconfigPath)); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}

// runWithKubeconfig runs the user's command, and passes its exit code on.
func runWithKubeconfig(streams genericiooptions.IOStreams, kubeconfigPath string, command []string) error {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Env = append(os.Environ(), clientcmd.RecommendedConfigPathEnvVar+"="+kubeconfigPath)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = streams.In, streams.Out, streams.ErrOut
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	defer func() { signal.Stop(signals); close(signals) }()
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() {
		for received := range signals {
			// The terminal has already sent an interrupt to the command.
			if received != os.Interrupt {
				_ = cmd.Process.Signal(received)
			}
		}
	}()
	err := cmd.Wait()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() > 0 {
		return cmdutil.ExitError(exit.ExitCode())
	}
	return err
}
