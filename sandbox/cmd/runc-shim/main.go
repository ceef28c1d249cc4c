// Command runc-shim runs runc with the cgroup settings taken out of the container's configuration, because the
// sandbox may not create cgroups. It is apart from the sandbox's main program so that it starts at once.
package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "runc-shim:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if i := len(args) - 4; i >= 0 && slices.Equal(args[i:i+3], []string{"ps", "--format", "json"}) {
		return listProcesses(args[:i], args[i+3])
	}
	if i := slices.Index(args, "--bundle"); i >= 0 && i+1 < len(args) {
		if err := dropCgroups(filepath.Join(args[i+1], "config.json")); err != nil {
			return err
		}
	}
	runc, err := exec.LookPath("runc")
	if err != nil {
		return err
	}
	return syscall.Exec(runc, append([]string{runc}, args...), os.Environ())
}

// listProcesses gives a container's first process. runc looks in the cgroup and finds none, and a containerd that starts
// again takes such a container for a leftover.
func listProcesses(options []string, id string) error {
	cmd := exec.Command("runc", slices.Concat(options, []string{"state", id})...)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return err
	}
	var state struct{ PID int }
	if err := json.Unmarshal(out, &state); err != nil {
		return err
	}
	pids := []int{}
	if state.PID != 0 {
		pids = append(pids, state.PID)
	}
	return json.NewEncoder(os.Stdout).Encode(pids)
}

func dropCgroups(path string) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	// Raw messages keep every other field exactly as it is, known or not.
	var config, linux map[string]json.RawMessage
	if err := json.Unmarshal(content, &config); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if err := json.Unmarshal(config["linux"], &linux); err != nil {
		return fmt.Errorf("%s: linux: %w", path, err)
	}
	delete(linux, "cgroupsPath")
	delete(linux, "resources")
	if config["linux"], err = json.Marshal(linux); err != nil {
		return err
	}
	if content, err = json.Marshal(config); err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o600)
}
