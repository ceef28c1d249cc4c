package parts

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/debian"
)

// Part is a set of programs that are obtained together.
type Part struct {
	Name    string
	Version string
	// Module is the directory, relative to the checkout, whose go.mod and go.sum pin the source.
	Module string
	// Programs gives each program's main package or, for a name that ends in .test, the package whose tests it runs.
	Programs map[string]string
	// Stamp holds the string variables that the linker sets.
	Stamp map[string]string
	Tags  []string
	// CgoNeeds lists the C toolchain and libraries of a part that cannot be built without cgo.
	CgoNeeds []debian.Package
	// Conda, if set, is a ready-made build of the same version.
	Conda *Conda
	// Portable is for programs that leave this machine: their build has none of its paths and needs none of its libraries.
	Portable bool `json:",omitempty"`
}

// Get returns a directory with the part's programs in bin/ and the shared libraries they bring, if any, in lib/.
func (c Cache) Get(ctx context.Context, p Part) (string, error) {
	key, err := c.Key(p)
	if err != nil {
		return "", err
	}
	dir, err := c.Entry(ctx, key, func(dir string) error {
		if err := os.Mkdir(filepath.Join(dir, "bin"), 0o755); err != nil {
			return err
		}
		if p.Conda != nil && c.condaUsable() {
			c.say("fetching %s %s from conda-forge", p.Name, p.Version)
			err := p.Conda.fetch(ctx, dir)
			if err == nil || ctx.Err() != nil {
				return err
			}
			c.say("that failed: %v", err)
		}
		c.say("building %s %s from source (once; up to a few minutes)", p.Name, p.Version)
		return c.build(ctx, p, dir)
	})
	if err != nil {
		return "", fmt.Errorf("getting %s %s: %w", p.Name, p.Version, err)
	}
	return dir, nil
}

// Packages returns the Debian packages that getting the parts will need, so that all can be named before the first build.
func (c Cache) Packages(parts ...Part) []debian.Package {
	var needs []debian.Package
	for _, p := range parts {
		if p.Conda == nil || !c.condaUsable() {
			needs = append(needs, p.CgoNeeds...)
		}
	}
	return needs
}

// Program returns the path of one of the part's programs.
func (c Cache) Program(ctx context.Context, p Part, name string) (string, error) {
	if _, ok := p.Programs[name]; !ok {
		return "", fmt.Errorf("%s has no program %q", p.Name, name)
	}
	dir, err := c.Get(ctx, p)
	if err != nil {
		return "", err
	}
	return filepath.Join(dir, "bin", name), nil
}

// Key returns a name that changes whenever the part's definition, pins or own source files do.
func (c Cache) Key(p Part) (string, error) {
	digest := sha256.New()
	if err := json.NewEncoder(digest).Encode(p); err != nil {
		return "", err
	}
	dir := filepath.Join(c.Root, p.Module)
	files, err := os.ReadDir(dir)
	if err != nil {
		return "", err
	}
	for _, file := range files {
		if ext := filepath.Ext(file.Name()); ext != ".go" && ext != ".mod" && ext != ".sum" {
			continue
		}
		content, err := os.ReadFile(filepath.Join(dir, file.Name()))
		if err != nil {
			return "", err
		}
		digest.Write(content)
	}
	return fmt.Sprintf("%s-%s-%s-%s-%x", p.Name, p.Version, c.OS, c.Arch, digest.Sum(nil)[:6]), nil
}
