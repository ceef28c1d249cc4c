// Command kubectl-nested is the kubectl plugin that creates, reaches, examines, backs up and deletes tenants.
package main

import (
	"context"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	// For kubeconfigs with an OIDC auth provider.
	_ "k8s.io/client-go/plugin/pkg/client/auth"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli"
)

// version is set by a release's linker.
var version string

func main() {
	// Without one, a client that is made late prints a stack.
	log.SetLogger(logr.Discard())
	args := os.Args[1:]
	// kubectl completes a plugin's command line by running a program of this name.
	if strings.HasPrefix(filepath.Base(os.Args[0]), "kubectl_complete-") {
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	}
	if build, ok := debug.ReadBuildInfo(); ok && version == "" {
		version = build.Main.Version
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	code := cli.Run(ctx, args, cli.Options{IOStreams: genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr}, Version: version})
	stop()
	os.Exit(code)
}
