//go:build e2e && linux

// Package sandbox_test drives the sandbox's program as a user does, on one bare sandbox of its own.
package sandbox_test

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/checkout"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/state"
)

const (
	domain  = "lifecycle.test"
	agnhost = "registry.k8s.io/e2e-test-images/agnhost:2.56"
	busybox = "busybox:1.37"
)

var (
	program string
	dir     state.Dir
	upBare  = []string{"up", "--bare", "--domain", domain}
)

func TestMain(m *testing.M) {
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M) error {
	root, err := checkout.Root()
	if err != nil {
		return err
	}
	// The name is the same on every run, so that a run clears up after one that was killed.
	if dir, err = state.Named(fmt.Sprintf("lifecycle-%.4x", sha256.Sum256([]byte(root)))); err != nil {
		return err
	}
	bin, err := os.MkdirTemp("", "sandbox-test-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(bin) }()
	program = filepath.Join(bin, "sandbox")
	if _, err := output(exec.Command("go", "build", "-o", program, filepath.Join(root, "cmd", "sandbox"))); err != nil {
		return err
	}
	if _, err := output(sandbox("down")); err != nil {
		return err
	}
	m.Run()
	_, err = output(sandbox("down"))
	return err
}

// up returns an asserter once the sandbox is up.
func up(t *testing.T) *WithT {
	t.Helper()
	g := NewWithT(t)
	g.SetDefaultEventuallyTimeout(3 * time.Minute)
	g.SetDefaultEventuallyPollingInterval(300 * time.Millisecond)
	if sandbox("status").Run() != nil {
		g.Expect(output(sandbox(upBare...))).To(ContainSubstring(dir.HostKubeconfig()))
	}
	return g
}

func sandbox(args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Env = append(os.Environ(), state.NameVariable+"="+dir.Name())
	return cmd
}

func output(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}
	return strings.TrimSpace(string(out)), err
}

func exitCode(err error) int {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	}
	return 0
}

func inside(command ...string) (string, error) {
	return output(sandbox(append([]string{"exec", "--"}, command...)...))
}

func kubectl(args ...string) (string, error) {
	return inside(append([]string{"kubectl"}, args...)...)
}

// field returns a function for Eventually that reads part of an object.
func field(object, path string) func() (string, error) {
	return func() (string, error) { return kubectl("get", object, "--output", "jsonpath={"+path+"}") }
}

func apply(g *WithT, format string, args ...any) {
	g.THelper()
	cmd := sandbox("exec", "--", "kubectl", "apply", "--filename", "-")
	cmd.Stdin = strings.NewReader(fmt.Sprintf(format, args...))
	g.Expect(output(cmd)).Error().NotTo(HaveOccurred())
}

// logOf returns the log of a pod once it has run to its end.
func logOf(g *WithT, pod string) string {
	g.THelper()
	g.Eventually(field("pod/"+pod, ".status.phase")).Should(BeElementOf("Succeeded", "Failed"))
	log, err := kubectl("logs", pod)
	g.Expect(err).NotTo(HaveOccurred())
	return log
}
