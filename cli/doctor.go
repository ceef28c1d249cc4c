package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/client-go/discovery"
)

type verdict string

const (
	passed verdict = "OK"
	warned verdict = "Warning"
	failed verdict = "Failed"
	// untold is that of a check that could not be made.
	untold verdict = "Unknown"
)

// finding is the result of a check.
type finding struct {
	Check   string  `json:"check"`
	Verdict verdict `json:"result"`
	Detail  string  `json:"detail"`
	Remedy  string  `json:"remedy,omitempty"`
}

func found(v verdict, detail, remedy string) finding {
	return finding{Verdict: v, Detail: oneLine(detail), Remedy: remedy}
}

func (a *app) doctorCommand() *cobra.Command {
	var f format
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check that the super cluster can run tenants, and say what to do if not",
		Long:  "Check that the super cluster can run tenants, and say what to do if not. It changes nothing, and exits with 1 if a check fails.",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return a.doctor(cmd.Context(), f) },
	}
	f.addFlag(cmd.Flags())
	return cmd
}

func (a *app) doctor(ctx context.Context, f format) error {
	findings, err := a.examine(ctx)
	if err != nil {
		return err
	}
	rows := [][]string{{"CHECK", "RESULT", "DETAIL"}}
	for _, one := range findings {
		if rows = append(rows, []string{one.Check, string(one.Verdict), one.Detail}); one.Remedy != "" {
			rows = append(rows, []string{"", "", "Remedy: " + one.Remedy})
		}
	}
	if err = show(a.Out, f, findings, rows); slices.ContainsFunc(findings, func(one finding) bool { return one.Verdict == failed }) {
		return errors.Join(err, exitCode(1))
	}
	return err
}

func (a *app) examine(ctx context.Context) (findings []finding, err error) {
	super, config, err := a.open()
	if err != nil {
		return nil, err
	}
	server, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	e := &examination{app: a, super: super}
	if e.version, err = server.ServerVersion(); err != nil {
		return nil, fmt.Errorf("reaching the cluster at %s: %w; choose the super cluster with --context", config.Host, err)
	}
	e.tenants, e.unlisted = listTenants(ctx, super, "")
	for _, c := range e.checks() {
		one, err := c.run(ctx)
		if err != nil {
			one = found(untold, err.Error(), "")
		}
		one.Check = c.name
		findings = append(findings, one)
	}
	return findings, nil
}
