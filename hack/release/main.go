// Command release writes what a user installs, or pushes its images. Run it in the checkout's root.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"

	"github.com/spf13/pflag"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/hack/distribution"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	d := dist{progress: os.Stdout}
	pflag.StringVar(&d.Registry, "registry", "", "Where the images live, such as registry.example.com/team.")
	pflag.StringVar(&d.Version, "version", "", "The provider's version and the images' tag.")
	pflag.StringVar(&d.dir, "dir", "dist", "Where to write.")
	pflag.StringSliceVar(&d.arches, "arch", []string{"amd64", "arm64"}, "The images' architectures.")
	pflag.StringSliceVar(&d.platforms, "platforms", []string{"linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64", "windows/amd64"}, "The plugin's.")
	pflag.StringVar(&d.url, "url", "", "Where the files will be served, for the krew manifest. The default is the project's release on GitHub.")
	pflag.Parse()

	switch command := pflag.Arg(0); {
	case pflag.NArg() != 1:
	case command == "write":
		if err := d.writeManifests(); err != nil {
			return err
		}
		fmt.Printf("Install with: clusterctl init --config %s --control-plane nested --infrastructure nested --bootstrap -\n", filepath.Join(d.dir, "clusterctl.yaml"))
		return nil
	case command == "pack":
		return d.pack(ctx)
	case command == "push" && d.Registry == "":
		return errors.New("name the registry to push to, as in: make push REGISTRY=registry.example.com/team")
	case command == "push":
		return distribution.Push(ctx, d.Options, d.arches, os.Stdout)
	}
	return errors.New("usage: release write|pack|push [flags]")
}
