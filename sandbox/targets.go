package sandbox

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/kube"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/state"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/topology"
)

const allowTargets = `{"spec": {"placement": {"targets": {"names": ["*"]}}}}`

// targetSteps start each target that is asked for and, unless the sandbox is bare, register it as its admin would.
func (u *startup) targetSteps(o Options) (steps []step) {
	for _, target := range topology.Targets[:o.Targets] {
		steps = append(steps, step{"Starting " + target.Name, func(ctx context.Context) error { return u.startTarget(ctx, target) }})
		if !o.Bare {
			steps = append(steps, step{"Registering " + target.Name, func(ctx context.Context) error { return u.registerTarget(ctx, target.Name) }})
		}
	}
	return steps
}

func (u *startup) startTarget(ctx context.Context, target topology.Cluster) error {
	if err := state.Write(u.Dir.TargetWanted(target.Name), strings.NewReader(""), 0o644); err != nil {
		return err
	}
	return kube.Until(ctx, target.Name, func(ctx context.Context) error {
		return u.kubectl(ctx, "wait", "node", target.Nodes[0].Name, "--for=condition=Ready", "--for=jsonpath={.spec.podCIDR}",
			"--kubeconfig", u.Dir.TargetKubeconfig(target.Name))
	})
}

func (u *startup) registerTarget(ctx context.Context, name string) error {
	if err := u.kubectl(ctx, "nested", "target", "add", name, "--target-kubeconfig", u.Dir.TargetKubeconfig(name), "--routed", "--wait"); err != nil {
		return err
	}
	return u.kubectl(ctx, "patch", "tenantprofiles", "default", "trusted", "--type=merge", "--patch", allowTargets)
}

// kubectl runs on the sandbox's network, as nothing else reaches a target.
func (u *startup) kubectl(ctx context.Context, args ...string) error {
	cmd := exec.CommandContext(ctx, u.Dir.Self(), append([]string{"exec", "--", "kubectl"}, args...)...)
	cmd.Env = append(os.Environ(), state.NameVariable+"="+u.Dir.Name())
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("kubectl %s: %w\n%s", strings.Join(args, " "), err, out)
	}
	return nil
}
