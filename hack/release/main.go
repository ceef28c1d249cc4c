// Command release writes the clusterctl repository, or pushes the images that it names. Run it in the checkout's root.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"

	"github.com/spf13/pflag"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/release"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
}

func run() error {
	var o release.Options
	pflag.StringVar(&o.Registry, "registry", "", "Where the images live, such as registry.example.com/team.")
	pflag.StringVar(&o.Version, "version", "", "The provider's version and the images' tag.")
	dir := pflag.String("dir", "dist", "Where to write the repository.")
	arches := pflag.StringSlice("arch", []string{"amd64", "arm64"}, "The architectures to push.")
	pflag.Parse()

	switch {
	case pflag.NArg() == 1 && pflag.Arg(0) == "write":
		if err := release.WriteRepository(*dir, o); err != nil {
			return err
		}
		fmt.Printf("Install with: clusterctl init --config %s --control-plane nested --infrastructure nested --bootstrap -\n", filepath.Join(*dir, "clusterctl.yaml"))
		return nil
	case pflag.NArg() == 1 && pflag.Arg(0) == "push":
		if o.Registry == "" {
			return errors.New("name the registry to push to, as in: make push REGISTRY=registry.example.com/team")
		}
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
		defer stop()
		return release.Push(ctx, o, *arches, os.Stdout)
	}
	return errors.New("usage: release write|push [flags]")
}
