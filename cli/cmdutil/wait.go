package cmdutil

import (
	"fmt"
	"time"

	"github.com/spf13/pflag"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/await"
)

// WaitFlags holds --wait and --timeout.
type WaitFlags struct {
	// Enabled is the value of --wait. Set before AddFlags, it is the default.
	Enabled bool
	Timeout time.Duration
}

// AddFlags adds both flags. The help text is that of --wait.
func (w *WaitFlags) AddFlags(flags *pflag.FlagSet, help string) {
	flags.BoolVar(&w.Enabled, "wait", w.Enabled, help)
	flags.DurationVar(&w.Timeout, "timeout", 10*time.Minute, "How long --wait waits before it gives up.")
}

// Validate checks the timeout.
func (w *WaitFlags) Validate() error {
	if w.Timeout <= 0 {
		return fmt.Errorf("--timeout must be positive, not %s", w.Timeout)
	}
	return nil
}

// ShouldWait reports whether --wait is set and the command is not a dry run.
func (f *Factory) ShouldWait(w WaitFlags) bool { return w.Enabled && f.DryRun == DryRunNone }

// Waiter returns a Waiter with the flags' timeout, which prints its progress to standard error.
func (f *Factory) Waiter(w WaitFlags) await.Waiter {
	return await.Waiter{Out: f.ErrOut, Timeout: w.Timeout}
}
