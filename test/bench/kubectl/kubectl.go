// Package kubectl runs and times kubectl and its plugin, as a user does.
package kubectl

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// Timeout is the flag for every command that waits.
const Timeout = "--timeout=10m"

// CLI is kubectl for one namespace of one cluster.
type CLI struct {
	Kubeconfig, Namespace string
	// In and Out, if set, are the commands' standard input and output.
	In  io.Reader
	Out io.Writer
}

// Run runs a command to its end. An error has what the command complained of.
func (c CLI) Run(ctx context.Context, args ...string) error { return c.run(ctx, "kubectl", args) }

// Helm is like Run, for Helm.
func (c CLI) Helm(ctx context.Context, args ...string) error { return c.run(ctx, "helm", args) }

func (c CLI) run(ctx context.Context, program string, args []string) error {
	// A plugin's name must come first, and an exec's command last.
	at := min(len(args), 2)
	cmd := exec.CommandContext(ctx, program, slices.Concat(args[:at], []string{"--namespace=" + c.Namespace}, args[at:])...)
	var complaint bytes.Buffer
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = append(os.Environ(), "KUBECONFIG="+c.Kubeconfig), c.In, c.Out, &complaint
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s %s: %w: %s", program, strings.Join(args, " "), err, &complaint)
	}
	return nil
}

// RunEach runs commands in turn, until one fails.
func (c CLI) RunEach(ctx context.Context, commands ...[]string) error {
	for _, args := range commands {
		if err := c.Run(ctx, args...); err != nil {
			return err
		}
	}
	return nil
}

// Output returns what a command prints, even if it fails.
func (c CLI) Output(ctx context.Context, args ...string) (string, error) {
	var out strings.Builder
	c.Out = &out
	err := c.Run(ctx, args...)
	return out.String(), err
}

// Time returns how long a command takes.
func (c CLI) Time(ctx context.Context, args ...string) (time.Duration, error) {
	began := time.Now()
	err := c.Run(ctx, args...)
	return time.Since(began), err
}

// Create creates the objects of a manifest.
func (c CLI) Create(ctx context.Context, manifest string) error {
	c.In = strings.NewReader(manifest)
	return c.Run(ctx, "create", "--filename=-")
}
