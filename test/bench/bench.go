package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/parts"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/report"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/rig"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/supercluster"
)

// bench is one stage's settings and results, in the stage's own process.
type bench struct {
	settings
	*report.Stage
	report   *report.Report
	programs rig.Programs
	scratch  string
}

// stageCommand is what the command run starts for each stage.
func stageCommand() *cobra.Command {
	b := &bench{}
	cmd := &cobra.Command{Use: "stage NAME", Hidden: true, Args: cobra.ExactArgs(1), RunE: func(cmd *cobra.Command, names []string) error {
		selected, err := selectStages(names)
		if err != nil {
			return err
		}
		return b.run(cmd.Context(), selected[0])
	}}
	b.addFlags(cmd.Flags())
	return cmd
}

func (b *bench) run(ctx context.Context, s stage) (err error) {
	if b.report, err = report.Open(b.out); err != nil {
		return err
	}
	if b.Stage = b.report.Stage(s.name); b.Stage == nil {
		return fmt.Errorf("the stage %s has not begun: use the command run", s.name)
	}
	// Not in the temporary directory, which may be in memory, where fsync is free.
	if b.scratch, err = filepath.Abs(filepath.Join(b.out, "bench-scratch")); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.report.Save(), os.RemoveAll(b.scratch)) }()
	// With a cache of its own, kubectl remembers no earlier tenant of the same name.
	if err := errors.Join(os.MkdirAll(b.scratch, 0o700), os.Setenv("KUBECACHEDIR", filepath.Join(b.scratch, "kubectl"))); err != nil {
		return err
	}
	if s.inSandbox != nil {
		return supercluster.With(ctx, "bench-"+s.name, b.scratch, func(super *supercluster.Super) error { return s.inSandbox(b, ctx, super) })
	}
	b.programs, err = obtainPrograms(ctx)
	if err = errors.Join(err, rig.Enter(b.scratch)); err != nil {
		return err
	}
	return s.onRigs(b, ctx)
}

func obtainPrograms(ctx context.Context) (rig.Programs, error) {
	cache, err := parts.OpenHere(os.Stderr)
	if err != nil {
		return nil, err
	}
	programs, err := rig.Obtain(ctx, cache)
	if err != nil {
		return nil, err
	}
	bin, err := filepath.Abs("bin")
	programs["syncer"], programs["kubectl-nested"] = filepath.Join(bin, "syncer"), filepath.Join(bin, "kubectl-nested")
	return programs, err
}

// repeat makes the runs until one fails, and saves the results after each.
func (b *bench) repeat(do func(run int) error) error {
	for run := range b.runs {
		if err := errors.Join(do(run), b.report.Save()); err != nil {
			return err
		}
	}
	return nil
}

// withRig keeps the logs of the last run's rig under a name.
func (b *bench) withRig(ctx context.Context, name string, o rig.Options, work func(context.Context, *rig.Rig) error) error {
	o.Programs, o.Scratch, o.Logs = b.programs, b.scratch, filepath.Join(b.out, "bench-logs", name)
	if err := os.RemoveAll(o.Logs); err != nil {
		return err
	}
	return rig.With(ctx, o, work)
}
