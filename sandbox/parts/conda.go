package parts

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

// Prefix is where programs that bring shared libraries expect their part's directory to be when they run.
const Prefix = "/run/nested"

const condaChannel = "https://conda.anaconda.org/conda-forge/linux-64/"

// Conda pins packages of conda-forge for linux/amd64.
type Conda struct {
	// Packages holds entries of the form FILE#SHA256.
	Packages []string
	// Programs and Libraries are the files to keep, relative to the environment.
	Programs, Libraries []string
}

func (c Cache) condaUsable() bool {
	_, err := exec.LookPath("micromamba")
	return err == nil && c.OS == "linux" && c.Arch == "amd64" && runtime.GOOS == "linux" && runtime.GOARCH == "amd64"
}

func (c *Conda) fetch(ctx context.Context, dir string) error {
	// A root prefix of its own keeps micromamba out of the user's environments, and leaves no second copy behind.
	scratch := filepath.Join(dir, "conda")
	if err := os.Mkdir(scratch, 0o755); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }()

	spec, env := filepath.Join(scratch, "explicit.txt"), filepath.Join(scratch, "env")
	explicit := "@EXPLICIT\n" + condaChannel + strings.Join(c.Packages, "\n"+condaChannel) + "\n"
	if err := os.WriteFile(spec, []byte(explicit), 0o644); err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, "micromamba", "create", "--quiet", "--yes", "--always-copy",
		"--root-prefix", scratch, "--prefix", env, "--relocate-prefix", Prefix, "--file", spec)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("micromamba: %w\n%s", err, out)
	}
	if err := keep(env, c.Programs, filepath.Join(dir, "bin")); err != nil {
		return err
	}
	return keep(env, c.Libraries, filepath.Join(dir, "lib"))
}

func keep(env string, files []string, dir string) error {
	for _, file := range files {
		source, err := filepath.EvalSymlinks(filepath.Join(env, file))
		if err != nil {
			return err
		}
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
		if err := os.Rename(source, filepath.Join(dir, filepath.Base(file))); err != nil {
			return err
		}
	}
	return nil
}
