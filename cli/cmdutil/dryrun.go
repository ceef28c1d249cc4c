package cmdutil

import (
	"context"
	"fmt"

	"github.com/spf13/pflag"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// DryRun is the value of --dry-run.
type DryRun string

// The values of --dry-run.
const (
	DryRunNone   DryRun = "none"
	DryRunClient DryRun = "client"
	DryRunServer DryRun = "server"
)

var dryRunSuffixes = map[DryRun]string{DryRunNone: "", DryRunClient: " (dry run)", DryRunServer: " (server dry run)"}

// AddFlag adds --dry-run.
func (d *DryRun) AddFlag(flags *pflag.FlagSet) {
	flags.Var(d, "dry-run", `Change nothing. "client" sends no change; "server" has the super cluster check it.`)
	flags.Lookup("dry-run").NoOptDefVal = string(DryRunClient)
}

func (d *DryRun) String() string { return string(*d) }

// Type implements pflag.Value.
func (*DryRun) Type() string { return "string" }

// Set implements pflag.Value.
func (d *DryRun) Set(value string) error {
	if _, known := dryRunSuffixes[DryRun(value)]; !known {
		return fmt.Errorf(`--dry-run must be "none", "client" or "server", not %q`, value)
	}
	*d = DryRun(value)
	return nil
}

// Suffix returns the end of a line that says what was done.
func (d *DryRun) Suffix() string { return dryRunSuffixes[*d] }

// Wrap returns a client whose writes go no further than the flag allows.
func (d *DryRun) Wrap(c client.Client) client.Client {
	switch *d {
	case DryRunClient:
		// The inner client makes a dry run of any write that noWriteClient does not override.
		return noWriteClient{client.NewDryRunClient(c)}
	case DryRunServer:
		return client.NewDryRunClient(c)
	}
	return c
}

// noWriteClient drops the writes that the commands make.
type noWriteClient struct{ client.Client }

func (noWriteClient) Create(context.Context, client.Object, ...client.CreateOption) error { return nil }

func (noWriteClient) Delete(context.Context, client.Object, ...client.DeleteOption) error { return nil }

func (noWriteClient) Patch(context.Context, client.Object, client.Patch, ...client.PatchOption) error {
	return nil
}
