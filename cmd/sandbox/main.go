// Command sandbox runs a real Kubernetes cluster on this machine, with the provider installed.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/execve"
)

func main() {
	log.SetLogger(klog.Background())
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends the program at once.
	context.AfterFunc(ctx, stop)

	if err := newCommand().ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "sandbox:", err)
		if failure, ok := errors.AsType[*execve.Error](err); ok {
			os.Exit(failure.ExitCode())
		}
		os.Exit(1)
	}
}
