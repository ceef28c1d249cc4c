// Package operate holds the commands that act on a running tenant's control plane: backup, rotate, revoke, sleep and wake.
package operate

import (
	"github.com/spf13/cobra"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/cmdutil"
)

// Commands returns the package's commands.
func Commands(f *cmdutil.Factory) []*cobra.Command {
	return []*cobra.Command{backupCommand(f), rotateCommand(f), revokeCommand(f), sleepCommand(f), wakeCommand(f)}
}
