// Package checkout finds the source tree that the sandbox builds from.
package checkout

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
)

const moduleLine = "module github.com/clusterapiprovidernested/cluster-api-provider-nested"

// Root returns the checkout that holds the running program or, failing that, the working directory.
func Root() (string, error) {
	for _, start := range []func() (string, error){os.Executable, os.Getwd} {
		if path, err := start(); err == nil {
			if root, ok := above(path); ok {
				return root, nil
			}
		}
	}
	return "", errors.New("the sandbox builds from source: run it inside a checkout of cluster-api-provider-nested")
}

func above(path string) (string, bool) {
	for {
		mod, _ := os.ReadFile(filepath.Join(path, "go.mod"))
		for line := range bytes.Lines(mod) {
			if string(bytes.TrimSpace(line)) == moduleLine {
				return path, true
			}
		}
		parent := filepath.Dir(path)
		if parent == path {
			return "", false
		}
		path = parent
	}
}
