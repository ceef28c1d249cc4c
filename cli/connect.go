package cli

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
	"k8s.io/client-go/tools/clientcmd"
)

// exitCode is that of a command that has failed, and has said why itself.
type exitCode int

func (e exitCode) Error() string { return fmt.Sprint("exit status ", int(e)) }

func (a *app) connectCommand() *cobra.Command {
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
			return oneName(cmd, args)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.connectTo(cmd.Context(), args[0], port, args[1:])
		},
	}
	cmd.Flags().Uint16Var(&port, "local-port", 0, "The port to listen on, at 127.0.0.1. The default is a free one.")
	return cmd
}

func (a *app) connectTo(ctx context.Context, name string, port uint16, command []string) error {
	access, err := a.openAccess(ctx, name)
	if err != nil {
		return err
	}
	if access.service == nil {
		return cmp.Or(access.hidden, fmt.Errorf("tenant %q has no Service to forward to", name))
	}
	// Ctrl-C is the command's to act on: a shell goes on.
	forwarding, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	cluster := access.cluster()
	if cluster.Server, err = a.forward(forwarding, access.super, access.service, port); err != nil {
		return err
	}
	cluster.ProxyURL = ""
	dir, err := os.MkdirTemp("", "kubectl-nested-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	path := filepath.Join(dir, "kubeconfig")
	if err := clientcmd.WriteToFile(*access.config, path); err != nil {
		return err
	}
	if len(command) > 0 {
		return a.runWith(path, command)
	}
	a.notef("Forwarding %s to tenant %q until Ctrl-C. In another shell:", cluster.Server, name)
	if _, err := fmt.Fprintln(a.Out, "export KUBECONFIG="+shellescape.Quote(path)); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}

func (a *app) runWith(kubeconfig string, command []string) error {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Env = append(os.Environ(), clientcmd.RecommendedConfigPathEnvVar+"="+kubeconfig)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = a.In, a.Out, a.ErrOut
	// The terminal sends the command an interrupt itself.
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	defer func() { signal.Stop(signals); close(signals) }()
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() {
		for received := range signals {
			if received != os.Interrupt {
				_ = cmd.Process.Signal(received)
			}
		}
	}()
	err := cmd.Wait()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() > 0 {
		return exitCode(exit.ExitCode())
	}
	return err
}
