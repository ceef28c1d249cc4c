package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/hack/distribution"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/dns"
)

const checksumsFile = "checksums.txt"

// dist is a release's directory.
type dist struct {
	distribution.Options
	dir, url          string
	arches, platforms []string
	progress          io.Writer
}

func (d dist) path(name string) string { return filepath.Join(d.dir, name) }

// writeManifests writes all that needs no compiler.
func (d dist) writeManifests() error {
	if err := distribution.WriteRepository(d.dir, d.Options); err != nil {
		return err
	}
	if err := distribution.WriteChart(d.path("chart/nested"), d.Options); err != nil {
		return err
	}
	chart, err := distribution.MembersOf(d.path("chart"))
	if err != nil {
		return err
	}
	if _, err := distribution.WriteArchive(d.path("nested-"+d.Tag()[1:]+".tgz"), chart); err != nil {
		return err
	}
	var images []string
	for _, program := range distribution.Programs {
		images = append(images, d.Image(program))
	}
	images = append(append(images, workload.Images(names.DefaultVersion)...), dns.DefaultImage, names.PauseImage)
	return os.WriteFile(d.path("images.txt"), []byte(strings.Join(images, "\n")+"\n"), 0o644)
}

// pack adds what has to be compiled, and then the checksums of all that is there.
func (d dist) pack(ctx context.Context) error {
	if err := distribution.WriteImages(ctx, d.path("images"), d.Options, d.arches, d.progress); err != nil {
		return err
	}
	programs, err := d.writePlugins(ctx)
	if err != nil {
		return err
	}
	for _, arch := range d.arches {
		for _, program := range distribution.Programs {
			programs = append(programs, filepath.Join(d.BinDir(arch), program))
		}
	}
	if err := d.writeSBOM(programs); err != nil {
		return err
	}
	return d.writeChecksums()
}

// writeChecksums is for sha256sum -c. An image's blobs bear their own digests, and clusterctl.yaml has this machine's paths.
func (d dist) writeChecksums() error {
	var lines []byte
	err := filepath.WalkDir(d.dir, func(path string, entry os.DirEntry, err error) error {
		name, _ := filepath.Rel(d.dir, path)
		switch {
		case err != nil:
			return err
		case name == "chart" || entry.Name() == "blobs":
			return filepath.SkipDir
		case entry.IsDir() || name == checksumsFile || name == "clusterctl.yaml":
			return nil
		}
		sum, err := checksum(path)
		lines = fmt.Appendf(lines, "%s  %s\n", sum, filepath.ToSlash(name))
		return err
	})
	if err != nil {
		return err
	}
	return os.WriteFile(d.path(checksumsFile), lines, 0o644)
}

func checksum(path string) (string, error) {
	content, err := os.ReadFile(path)
	return fmt.Sprintf("%x", sha256.Sum256(content)), err
}
