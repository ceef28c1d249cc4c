// Command bench measures the product beside a direct baseline. See docs/performance.md.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/parts"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/report"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/rig"
)

// bench is one run's settings and results.
type bench struct {
	*report.Report
	pods, tenants int
	out           string
	programs      rig.Programs
	scratch       string
}

type stage struct {
	run func(*bench, context.Context) error
	// sandboxed stages need real pods. The others get a rig.
	sandboxed bool
}

var (
	stages = map[string]stage{
		"burst": {run: (*bench).burst}, "token": {run: (*bench).token}, "fair": {run: (*bench).fair}, "tenants": {run: (*bench).idleTenants},
		"sandbox": {(*bench).sandbox, true}, "churn": {(*bench).churn, true},
	}
	usual = []string{"burst", "token", "fair", "tenants", "sandbox"}
)

func main() {
	ctrl.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	root := &cobra.Command{Use: "bench", SilenceUsage: true}
	root.AddCommand(runCommand(), loadCommand())
	err := root.ExecuteContext(ctx)
	stop()
	if err != nil {
		os.Exit(1)
	}
}

func runCommand() *cobra.Command {
	b, only, inside := &bench{}, usual, ""
	cmd := &cobra.Command{Use: "run", Short: "Measure the binaries in bin/", Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		if inside != "" {
			return b.runInside(cmd.Context(), inside)
		}
		return b.runAll(cmd.Context(), only)
	}}
	cmd.Flags().StringSliceVar(&only, "only", usual, "Stages to run, of these and churn. The other stages' results are kept.")
	cmd.Flags().IntVar(&b.pods, "pods", 10000, "Pods in a burst.")
	cmd.Flags().IntVar(&b.tenants, "tenants", 1000, "Simulated tenants. Churn makes a tenth as many real ones.")
	cmd.Flags().StringVar(&b.out, "out", "_artifacts", "Directory of the results.")
	cmd.Flags().StringVar(&inside, "inside", "", "")
	_ = cmd.Flags().MarkHidden("inside")
	return cmd
}

// runAll gives each stage a process in the place that it needs.
func (b *bench) runAll(ctx context.Context, names []string) (err error) {
	if i := slices.IndexFunc(names, func(name string) bool { return stages[name].run == nil }); i >= 0 {
		return fmt.Errorf("there is no stage %q", names[i])
	}
	if b.pods < 100 || b.tenants < 100 {
		return errors.New("--pods and --tenants must be at least 100")
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	for _, name := range names {
		again := slices.Concat([]string{self}, os.Args[1:], []string{"--inside=" + name})
		run := b.runIsolated
		if stages[name].sandboxed {
			run = runSandboxed
		}
		if failure := run(ctx, again); failure != nil {
			err = errors.Join(err, fmt.Errorf("stage %s: %w", name, failure))
		}
	}
	results, failure := report.Open(b.out)
	if failure == nil {
		failure = results.Print(os.Stdout)
	}
	return errors.Join(err, failure)
}

func command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Stdout, cmd.Stderr, cmd.Cancel = os.Stdout, os.Stderr, func() error { return cmd.Process.Signal(os.Interrupt) }
	return cmd
}

func (b *bench) runIsolated(ctx context.Context, args []string) error {
	// Inside there is no network to fetch them through.
	if err := b.obtain(ctx); err != nil {
		return err
	}
	cmd := command(ctx, args...)
	if err := rig.Isolate(cmd); err != nil {
		return err
	}
	return cmd.Run()
}

// runSandboxed uses the sandbox that NESTED_SANDBOX names, or else one of its own.
func runSandboxed(ctx context.Context, args []string) (err error) {
	sandbox := []string{"bin/sandbox"}
	if os.Getenv("NESTED_SANDBOX") == "" {
		sandbox = []string{"env", "NESTED_SANDBOX=bench", "bin/sandbox"}
		defer func() { err = errors.Join(err, command(context.WithoutCancel(ctx), append(sandbox, "down")...).Run()) }()
	}
	if err := command(ctx, append(sandbox, "up")...).Run(); err != nil {
		return err
	}
	return command(ctx, slices.Concat(sandbox, []string{"exec", "--"}, args)...).Run()
}

func (b *bench) obtain(ctx context.Context) error {
	cache, err := parts.OpenHere(os.Stderr)
	if err != nil {
		return err
	}
	if b.programs, err = rig.Obtain(ctx, cache); err != nil {
		return err
	}
	b.programs["syncer"], err = filepath.Abs("bin/syncer")
	return err
}

func (b *bench) runInside(ctx context.Context, name string) (err error) {
	s := stages[name]
	if b.Report, err = report.Open(b.out); err != nil {
		return err
	}
	b.Begin(name)
	// Not in the temporary directory, which may be in memory, where fsync is free.
	if b.scratch, err = filepath.Abs(filepath.Join(b.out, "bench-scratch")); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.Save(), os.RemoveAll(b.scratch)) }()
	if err = os.MkdirAll(b.scratch, 0o700); err == nil && !s.sandboxed {
		err = errors.Join(b.obtain(ctx), rig.Enter(b.scratch))
	}
	if err != nil {
		return err
	}
	return s.run(b, ctx)
}

// withRig keeps the rig's logs under a name.
func (b *bench) withRig(ctx context.Context, name string, nodes int, work func(context.Context, *rig.Rig) error) error {
	logs := filepath.Join(b.out, "bench-logs", name)
	if err := os.RemoveAll(logs); err != nil {
		return err
	}
	return rig.With(ctx, rig.Options{Programs: b.programs, Scratch: b.scratch, Logs: logs, Nodes: nodes}, work)
}
