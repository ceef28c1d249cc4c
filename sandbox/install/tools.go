package install

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/hack/distribution"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/parts"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/state"
)

// The wrapper shows clusterctl the sandbox's configuration, and leaves that of the caller's other programs alone. A
// sandbox's path has no character that needs quoting.
const clusterctlWrapper = `#!/bin/sh
XDG_CONFIG_HOME=%s CLUSTERCTL_DISABLE_VERSIONCHECK=true exec %s "$@"
`

// Tools puts kubectl and clusterctl in the sandbox's tools directory.
func (i Installer) Tools(ctx context.Context) error {
	kubectl, err := i.Cache.Program(ctx, parts.Super.Kubectl(), "kubectl")
	if err != nil {
		return err
	}
	if err := state.Link(i.tool("kubectl"), kubectl, 0o755); err != nil {
		return err
	}
	clusterctl, err := i.Cache.Program(ctx, parts.Clusterctl, "clusterctl")
	if err != nil {
		return err
	}
	if err := state.Link(i.Dir.Program("clusterctl"), clusterctl, 0o755); err != nil {
		return err
	}
	wrapper := fmt.Sprintf(clusterctlWrapper, configHome(i.Dir), i.Dir.Program("clusterctl"))
	return state.Write(i.tool("clusterctl"), strings.NewReader(wrapper), 0o755)
}

// CellAgent makes the checkout's agent the one that new machines run.
func (i Installer) CellAgent(ctx context.Context) error {
	binDir, unlock, err := i.lockBinDir(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	return i.compile(ctx, binDir, i.Dir.Program("cell-agent"))
}

// compile writes the command that the path is named after, by way of a directory in which Go can see that it is up to date.
func (i Installer) compile(ctx context.Context, binDir, path string) error {
	name := filepath.Base(path)
	built := filepath.Join(binDir, name)
	if err := (distribution.Compiler{Root: i.Cache.Root}).Compile(ctx, built, name); err != nil {
		return err
	}
	return state.Copy(path, built, 0o755)
}

func (i Installer) tool(name string) string { return filepath.Join(i.Dir.Tools(), name) }
