package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/parts"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/rig"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/supercluster"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/wide"
)

// stage has either onRigs or inSandbox. Both make all of the runs.
type stage struct {
	name string
	// groups are further names that select it.
	groups []string
	// onRigs starts the rigs that it needs, on a network of its own.
	onRigs func(*bench, context.Context) error
	// inSandbox has real pods.
	inSandbox func(*bench, context.Context, *supercluster.Super) error
	// kubernetes is a further version that the sandbox needs.
	kubernetes string
}

const (
	usualGroup   = "usual"
	sandboxGroup = "sandbox"
	wideGroup    = "wide"
)

// stages run in this order. Those on rigs come first, so that no sandbox runs beside them.
var stages = []stage{
	{name: "lean", groups: []string{usualGroup}, onRigs: repeated((*bench).lean)},
	{name: "overhead", groups: []string{usualGroup}, onRigs: repeated((*bench).overhead)},
	{name: "burst", groups: []string{usualGroup}, onRigs: repeated((*bench).burst)},
	{name: "token", groups: []string{usualGroup}, onRigs: repeated((*bench).token)},
	{name: "fair", groups: []string{usualGroup}, onRigs: repeated((*bench).fair)},
	{name: "weights", groups: []string{usualGroup}, onRigs: repeated((*bench).weights)},
	{name: "failover", groups: []string{usualGroup}, onRigs: (*bench).failover},
	{name: "standing", groups: []string{usualGroup}, onRigs: repeated((*bench).standing)},
	{name: "tenants", groups: []string{usualGroup}, onRigs: repeated((*bench).idleTenants)},
	{name: "wide-cli", groups: []string{wideGroup}, onRigs: wideOnRig("wide-cli", rig.Options{Lean: true}, wide.Timer.Commands)},
	{name: "wide-fleet", groups: []string{wideGroup}, onRigs: wideOnRig("wide-fleet", rig.Options{Nodes: poolSize}, wide.Timer.Fleet)},

	{name: "lifecycle", groups: []string{usualGroup, sandboxGroup}, inSandbox: (*bench).lifecycle},
	{name: "pool", groups: []string{usualGroup, sandboxGroup}, inSandbox: (*bench).pool},
	{name: "idle", groups: []string{usualGroup, sandboxGroup}, inSandbox: (*bench).idle},
	{name: "exec", groups: []string{usualGroup, sandboxGroup}, inSandbox: (*bench).exec},
	{name: "churn", inSandbox: (*bench).churn},
	{name: "wide-helm", groups: []string{wideGroup}, inSandbox: wideInSandbox(wide.Timer.Helm)},
	{name: "wide-service", groups: []string{wideGroup}, inSandbox: wideInSandbox(wide.Timer.Service)},
	{name: "wide-streams", groups: []string{wideGroup}, inSandbox: wideInSandbox(wide.Timer.Streams)},
	{name: "wide-backup", groups: []string{wideGroup}, inSandbox: wideInSandbox(wide.Timer.Backup)},
	{name: "wide-rotate", groups: []string{wideGroup}, inSandbox: wideInSandbox(wide.Timer.Rotate)},
	{name: "wide-upgrade", groups: []string{wideGroup}, inSandbox: wideInSandbox(wide.Timer.Upgrade), kubernetes: parts.Oldest.Version},
}

func (s stage) isCalled(name string) bool { return s.name == name || slices.Contains(s.groups, name) }

// selectStages returns each stage that one of the names selects, once.
func selectStages(names []string) ([]stage, error) {
	for _, name := range names {
		if !slices.ContainsFunc(stages, func(s stage) bool { return s.isCalled(name) }) {
			return nil, fmt.Errorf("there is no stage %q; the stages are %s", name, strings.Join(stageNames(stages), ", "))
		}
	}
	return slices.DeleteFunc(slices.Clone(stages), func(s stage) bool { return !slices.ContainsFunc(names, s.isCalled) }), nil
}

func stageNames(stages []stage) (names []string) {
	for _, s := range stages {
		names = append(names, s.name)
	}
	return names
}

// repeated makes each run from the beginning, on new rigs.
func repeated(run func(*bench, context.Context) error) func(*bench, context.Context) error {
	return func(b *bench, ctx context.Context) error {
		return b.repeat(func(int) error { return run(b, ctx) })
	}
}

func (b *bench) timer() wide.Timer {
	return wide.Timer{Results: b.Stage, Runs: b.runs, Tenants: b.tenants}
}

func wideOnRig(name string, o rig.Options, operations func(wide.Timer, context.Context, *rig.Rig) error) func(*bench, context.Context) error {
	return func(b *bench, ctx context.Context) error {
		return b.withRig(ctx, name, o, func(ctx context.Context, r *rig.Rig) error { return operations(b.timer(), ctx, r) })
	}
}

func wideInSandbox(operations func(wide.Timer, context.Context, *supercluster.Super) error) func(*bench, context.Context, *supercluster.Super) error {
	return func(b *bench, ctx context.Context, s *supercluster.Super) error { return operations(b.timer(), ctx, s) }
}
