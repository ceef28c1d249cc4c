// Command bundle writes the archive that a cell's VM fetches, and its SHA-256.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"

	"github.com/spf13/pflag"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/hack/distribution"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/debian"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/parts"
)

func main() {
	dir := pflag.String("dir", "dist", "Where to write.")
	arches := pflag.StringSlice("arch", []string{runtime.GOARCH}, "The VMs' architectures.")
	pflag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	for _, arch := range *arches {
		if err := run(ctx, *dir, arch); err != nil {
			fmt.Fprintln(os.Stderr, "bundle:", err)
			os.Exit(1)
		}
	}
	stop()
}

func run(ctx context.Context, dir, arch string) error {
	if arch != "amd64" && arch != "arm64" {
		return fmt.Errorf("architecture %q is neither amd64 nor arm64", arch)
	}
	cache, err := parts.OpenHere(os.Stderr)
	if err != nil {
		return err
	}
	cache.OS, cache.Arch = "linux", arch
	programs, err := upstream(ctx, cache)
	if err != nil {
		return err
	}
	scratch, err := os.MkdirTemp("", "bundle-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	agent := filepath.Join(scratch, "cell-agent")
	if err := (distribution.Compiler{Root: cache.Root, OS: "linux", Arch: arch, TrimPath: true}).Compile(ctx, agent, "cell-agent"); err != nil {
		return err
	}

	path := filepath.Join(dir, "nested-cell-linux-"+arch+".tar.gz")
	sum, err := write(path, append(programs, agent))
	if err == nil {
		fmt.Printf("%s\n  bundleSHA256: %s\n", path, sum)
	}
	return err
}

func upstream(ctx context.Context, cache parts.Cache) ([]string, error) {
	if err := debian.Ensure(ctx, cache.Progress, cache.Packages(cache.Bundle()...)...); err != nil {
		return nil, err
	}
	var programs []string
	for _, part := range cache.Bundle() {
		for name := range part.Programs {
			path, err := cache.Program(ctx, part, name)
			if err != nil {
				return nil, err
			}
			programs = append(programs, path)
		}
	}
	return programs, nil
}
