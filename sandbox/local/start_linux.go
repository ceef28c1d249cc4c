package local

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/configure"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/debian"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/images"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/keeper"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/loopback"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/parts"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/state"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/userns"
)

// Driver runs one sandbox.
type Driver struct {
	Dir state.Dir
}

var hostPackages = []debian.Package{
	{Name: "iptables", File: "iptables-restore"},
	{Name: "ipset", File: "ipset"},
	{Name: "mount", File: "mount"},
	{Name: "util-linux", File: "nsenter"},
}

var hostParts = []parts.Part{
	parts.Etcd, parts.Super.ControlPlane(), parts.Super.NodeAgents(),
	parts.Containerd, parts.Runc, parts.RuncShim, parts.CNI, parts.CoreDNS, parts.Enforcer,
}

// Start launches the cluster and returns while it boots.
func (d Driver) Start(ctx context.Context, cache parts.Cache, settings state.Settings) error {
	mapping, err := userns.ForCaller()
	if err != nil {
		return err
	}
	if err := debian.Ensure(ctx, cache.Progress, slices.Concat(hostPackages, userns.Packages(), images.Packages(), cache.Packages(hostParts...))...); err != nil {
		return err
	}
	for _, part := range hostParts {
		if err := d.install(ctx, cache, part); err != nil {
			return err
		}
	}

	// The port is opened here and handed to the keeper, so that the kubeconfig is right from the start.
	listener, err := loopback.Listen()
	if err != nil {
		return err
	}
	defer func() { _ = listener.Close() }()
	if err := (configure.Cluster{Dir: d.Dir, Domain: settings.Domain}).Write(listener.Addr().String()); err != nil {
		return err
	}
	if err := d.handOver(mapping); err != nil {
		return err
	}
	port, err := listener.File()
	if err != nil {
		return err
	}
	defer func() { _ = port.Close() }()
	return keeper.Start(ctx, d.Dir, port)
}

// install puts a part where the sandbox's ids can reach it, as they may not reach the cache.
func (d Driver) install(ctx context.Context, cache parts.Cache, part parts.Part) error {
	source, err := cache.Get(ctx, part)
	if err != nil {
		return err
	}
	return fs.WalkDir(os.DirFS(source), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		return state.Link(filepath.Join(d.Dir.Programs(), path), filepath.Join(source, path), 0o755)
	})
}

func (d Driver) handOver(mapping userns.Mapping) error {
	uid, gid := mapping.Root()
	var paths []string
	err := filepath.WalkDir(d.Dir.Inside(), func(path string, _ fs.DirEntry, err error) error {
		paths = append(paths, path)
		return err
	})
	for _, path := range paths {
		err = errors.Join(err, os.Lchown(path, uid, gid))
	}
	return err
}
