// Package sandbox runs a real Kubernetes cluster on this machine, with the provider installed.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/hack/ociimage"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/images"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/parts"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/state"
)

// Sandbox is one of the user's sandboxes, whether it is up or not.
type Sandbox struct {
	Dir state.Dir
	// Out gets results, and Progress everything on the way.
	Out, Progress io.Writer
}

// Down ends the sandbox and removes its files. It succeeds if there is none.
func (s Sandbox) Down(ctx context.Context) error {
	unlock, err := s.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	return s.remove(ctx)
}

// Exec replaces this process with the command, on the sandbox's network. It returns only if it fails.
func (s Sandbox) Exec(command []string) error {
	d, err := s.running()
	if err != nil {
		return err
	}
	if err := os.Setenv("PATH", s.Dir.Tools()+string(os.PathListSeparator)+os.Getenv("PATH")); err != nil {
		return err
	}
	return d.Exec(command)
}

// Load brings in the images of an archive or layout, or the image of a name.
func (s Sandbox) Load(ctx context.Context, source string) error {
	unlock, err := s.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	d, err := s.running()
	if err != nil {
		return err
	}
	scratch, err := os.MkdirTemp(string(s.Dir), "load-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	found, err := images.Read(ctx, source, scratch)
	if err != nil {
		return err
	}
	if err := d.Load(ctx, found); err != nil {
		return err
	}
	for _, image := range found {
		if _, err := fmt.Fprintln(s.Out, "Loaded", image.Tag); err != nil {
			return err
		}
	}
	return nil
}

// Provide brings in images and keeps them in the cache, for the next sandbox that wants them.
func (s Sandbox) Provide(ctx context.Context, cache parts.Cache, images []ociimage.Image) error {
	unlock, err := s.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	d, err := s.running()
	if err != nil {
		return err
	}
	return d.Provide(ctx, cache, images)
}

// RunRole runs one of the sandbox's background processes.
func (s Sandbox) RunRole(ctx context.Context, role string, args []string) error {
	d, err := s.saved()
	if err != nil {
		return err
	}
	return d.RunRole(ctx, role, args)
}

// lock makes the commands that change a sandbox take turns. It is in the cache, which outlives the sandbox.
func (s Sandbox) lock(ctx context.Context) (unlock func(), err error) {
	cache, err := parts.Open("", s.Progress)
	if err != nil {
		return nil, err
	}
	return cache.Lock(ctx, "sandbox-"+s.Dir.Name())
}

func (s Sandbox) isUp() (bool, error) {
	pid, err := s.Dir.Keeper().PID()
	return pid != 0, err
}

// running returns the driver of a sandbox that is up.
func (s Sandbox) running() (driver, error) {
	if up, err := s.isUp(); err != nil {
		return nil, err
	} else if !up {
		return nil, fmt.Errorf("sandbox %q is not up; start it with: %s up", s.Dir.Name(), s.invocation())
	}
	return s.saved()
}

func (s Sandbox) saved() (driver, error) {
	settings, err := s.Dir.Settings()
	if err != nil {
		return nil, err
	}
	return s.driver(settings.Driver)
}

// remove deletes the settings only after the driver has stopped, so that it can be tried again.
func (s Sandbox) remove(ctx context.Context) error {
	d, err := s.saved()
	if errors.Is(err, fs.ErrNotExist) {
		d, err = s.driver(DefaultDriver)
	}
	if err != nil {
		return err
	}
	if err := d.Stop(ctx); err != nil {
		return err
	}
	return s.Dir.Remove()
}

// invocation is how the user calls this sandbox's program.
func (s Sandbox) invocation() string {
	if s.Dir.Name() == state.DefaultName {
		return "bin/sandbox"
	}
	return state.NameVariable + "=" + s.Dir.Name() + " bin/sandbox"
}
