package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/report"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/rig"
)

func runCommand() *cobra.Command {
	var r runner
	var only []string
	cmd := &cobra.Command{
		Use: "run", Short: "Measure the binaries in bin/, and fail if they miss a target", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			selected, err := selectStages(only)
			if err = errors.Join(err, r.validate()); err != nil {
				return err
			}
			return r.runAll(cmd.Context(), selected)
		},
	}
	cmd.Flags().StringSliceVar(&only, "only", []string{usualGroup}, "Stages to run. The other stages' results are kept.")
	r.addFlags(cmd.Flags())
	return cmd
}

// runner gives each stage a process, in the place that the stage needs.
type runner struct {
	settings
	// ownsSandbox is true once a sandbox has been started that NESTED_SANDBOX did not name.
	ownsSandbox, sandboxIsUp bool
}

// runAll goes on after a stage that fails, and prints what all have found before it reports failures and missed targets.
func (r *runner) runAll(ctx context.Context, selected []stage) error {
	if err := r.begin(ctx, selected); err != nil {
		return err
	}
	var failures error
	for _, s := range selected {
		began := time.Now()
		if err := r.run(ctx, s); err != nil {
			failures = errors.Join(failures, fmt.Errorf("stage %s: %w", s.name, err))
		}
		fmt.Printf("Stage %s took %v.\n", s.name, time.Since(began).Round(time.Second))
	}
	if r.ownsSandbox {
		failures = errors.Join(failures, r.sandbox(context.WithoutCancel(ctx), "down"))
	}
	results, err := report.Open(r.out)
	if err != nil {
		return errors.Join(failures, err)
	}
	return errors.Join(results.Print(os.Stdout), failures, results.Misses(stageNames(selected)...))
}

func (r *runner) begin(ctx context.Context, selected []stage) error {
	origin, err := report.OriginHere(ctx, fmt.Sprintf("RUNS=%d PODS=%d TENANTS=%d", r.runs, r.pods, r.tenants))
	if err != nil {
		return err
	}
	results, err := report.Open(r.out)
	if err != nil {
		return err
	}
	for _, s := range selected {
		results.Begin(s.name, origin)
	}
	return results.Save()
}

func (r *runner) run(ctx context.Context, s stage) error {
	self, err := os.Executable()
	if err = errors.Join(err, ctx.Err()); err != nil {
		return err
	}
	args := slices.Concat([]string{self, "stage", s.name}, r.flags())
	if s.inSandbox != nil {
		return r.runInSandbox(ctx, s, args)
	}
	// Inside there is no network to fetch them through.
	if _, err := obtainPrograms(ctx); err != nil {
		return err
	}
	cmd := command(ctx, args...)
	if err := rig.Isolate(cmd); err != nil {
		return err
	}
	return cmd.Run()
}

// runInSandbox uses the sandbox that NESTED_SANDBOX names, or else one that all stages of this process share.
func (r *runner) runInSandbox(ctx context.Context, s stage, args []string) error {
	if !r.sandboxIsUp {
		r.ownsSandbox = os.Getenv("NESTED_SANDBOX") == ""
		if err := r.sandbox(ctx, "up"); err != nil {
			return err
		}
		r.sandboxIsUp = true
	}
	if s.kubernetes != "" {
		if err := r.sandbox(ctx, "kubernetes", s.kubernetes); err != nil {
			return err
		}
	}
	return r.sandbox(ctx, append([]string{"exec", "--"}, args...)...)
}

func (r *runner) sandbox(ctx context.Context, args ...string) error {
	cmd := command(ctx, append([]string{"bin/sandbox"}, args...)...)
	if r.ownsSandbox {
		cmd.Env = append(os.Environ(), "NESTED_SANDBOX=bench")
	}
	return cmd.Run()
}

func command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Stdout, cmd.Stderr, cmd.Cancel = os.Stdout, os.Stderr, func() error { return cmd.Process.Signal(os.Interrupt) }
	return cmd
}
