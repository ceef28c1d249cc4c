// Command kubectl-nested is the kubectl plugin that creates, reaches, backs up and deletes tenants.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"k8s.io/cli-runtime/pkg/genericiooptions"
	// For kubeconfigs with an OIDC auth provider.
	_ "k8s.io/client-go/plugin/pkg/client/auth"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	code := cli.Run(ctx, os.Args[1:], cli.Options{IOStreams: genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr}})
	stop()
	os.Exit(code)
}
