package cli

import (
	"context"
	"fmt"

	"github.com/spf13/pflag"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// dryRun is the value of --dry-run.
type dryRun string

const (
	dryRunNone   dryRun = "none"
	dryRunClient dryRun = "client"
	dryRunServer dryRun = "server"
)

// suffixes end the line that says what was done.
var suffixes = map[dryRun]string{dryRunNone: "", dryRunClient: " (dry run)", dryRunServer: " (server dry run)"}

func (d *dryRun) addFlag(flags *pflag.FlagSet) {
	flags.Var(d, "dry-run", `Change nothing. "client" sends no change; "server" has the super cluster check it.`)
	flags.Lookup("dry-run").NoOptDefVal = string(dryRunClient)
}

func (d *dryRun) String() string { return string(*d) }

func (*dryRun) Type() string { return "string" }

func (d *dryRun) Set(value string) error {
	if _, known := suffixes[dryRun(value)]; !known {
		return fmt.Errorf(`--dry-run must be "none", "client" or "server", not %q`, value)
	}
	*d = dryRun(value)
	return nil
}

// limit returns a client whose writes go no further than the flag allows.
func (d *dryRun) limit(super client.Client) client.Client {
	switch *d {
	case dryRunClient:
		// The inner one stops the verbs that no command uses.
		return unsent{client.NewDryRunClient(super)}
	case dryRunServer:
		return client.NewDryRunClient(super)
	}
	return super
}

type unsent struct{ client.Client }

func (unsent) Create(context.Context, client.Object, ...client.CreateOption) error { return nil }

func (unsent) Delete(context.Context, client.Object, ...client.DeleteOption) error { return nil }

func (unsent) Patch(context.Context, client.Object, client.Patch, ...client.PatchOption) error {
	return nil
}

// announce prints what a command has done, or would have.
func (a *app) announce(what string) error {
	_, err := fmt.Fprintln(a.Out, what+suffixes[a.dryRun])
	return err
}

// waits reports whether there is something to wait for.
func (a *app) waits(o waitOptions) bool { return o.enabled && a.dryRun == dryRunNone }
