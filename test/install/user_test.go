//go:build e2e && linux

// Package install_test follows the manual as a new user would, each time on a bare sandbox. It overwrites dist/.
package install_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/registry"
	. "github.com/onsi/gomega"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/hack/distribution"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/checkout"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/state"
)

// exampleRegistry is what the manual has in place of the reader's own.
const exampleRegistry = "registry.example.com/team"

// user is a shell with a registry, and a cluster that has nothing of ours.
type user struct {
	*WithT
	t *testing.T
	// home is outside the checkout, and first on PATH.
	root, home, registry string
	env                  []string
}

func newUser(t *testing.T) *user {
	u := &user{WithT: NewWithT(t), t: t, home: t.TempDir()}
	u.SetDefaultEventuallyTimeout(3 * time.Minute)
	u.SetDefaultEventuallyPollingInterval(time.Second)
	var err error
	u.root, err = checkout.Root()
	u.Expect(err).NotTo(HaveOccurred())
	// The name is the same on every run, so that a run clears up after one that was killed.
	dir, err := state.Named(fmt.Sprintf("install-%.4x", sha256.Sum256([]byte(u.root))))
	u.Expect(err).NotTo(HaveOccurred())

	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	t.Cleanup(server.Close)
	u.registry = server.Listener.Addr().String() + "/team"
	u.env = append(os.Environ(), state.NameVariable+"="+dir.Name(), "KUBECONFIG="+dir.HostKubeconfig(),
		"PATH="+strings.Join([]string{u.home, dir.Tools(), os.Getenv("PATH")}, ":"), "GOBIN="+u.home, "ARCH="+runtime.GOARCH, "CGO_ENABLED=0",
		"VERSION=v0.1.0")
	t.Cleanup(func() {
		if t.Failed() {
			out, _ := u.try("kubectl get pods,events --all-namespaces")
			t.Log(out)
		}
		u.run("bin/sandbox down")
	})
	u.run("bin/sandbox down && bin/sandbox up --bare")
	return u
}

// try runs a line of shell in the checkout, and returns its standard output.
func (u *user) try(line string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Minute)
	defer cancel()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "bash", "-euo", "pipefail", "-c", strings.ReplaceAll(line, exampleRegistry, u.registry))
	cmd.Dir, cmd.Env, cmd.Stderr = u.root, u.env, &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s%s", line, err, out, &stderr)
	}
	return string(out), err
}

func (u *user) run(line string) string {
	u.t.Helper()
	began := time.Now()
	out, err := u.try(line)
	u.Expect(err).NotTo(HaveOccurred())
	u.t.Logf("%3.0f s  %s", time.Since(began).Seconds(), line)
	if strings.HasPrefix(line, "make push") {
		u.standInForTheInternet()
	}
	return out
}

// standInForTheInternet makes up for the sandbox's nodes having no route to the user's registry, nor clusterctl to GitHub.
func (u *user) standInForTheInternet() {
	images, err := os.ReadFile(filepath.Join(u.root, "dist", "images.txt"))
	u.Expect(err).NotTo(HaveOccurred())
	for _, image := range strings.Fields(string(images))[:len(distribution.Programs)] {
		u.run("bin/sandbox load " + image)
	}
	u.run("bin/sandbox offline dist/clusterctl.yaml")
}

// follow runs the lines of the one shell block of a page that has some text.
func (u *user) follow(page, having string) (out string) {
	u.t.Helper()
	text, err := os.ReadFile(filepath.Join(u.root, page))
	u.Expect(err).NotTo(HaveOccurred())
	var blocks []string
	for _, rest := range strings.Split(string(text), "```sh\n")[1:] {
		if block, _, _ := strings.Cut(rest, "```"); strings.Contains(block, having) {
			blocks = append(blocks, block)
		}
	}
	u.Expect(blocks).To(HaveLen(1), "blocks of %s with %q", page, having)
	for _, line := range slices.DeleteFunc(strings.Split(blocks[0], "\n"), func(line string) bool { return line == "" }) {
		out += u.run(line)
	}
	return out
}

// startPod returns a check that the pod has not been restarted since.
func (u *user) startPod(name string) (expectUndisturbed func()) {
	u.t.Helper()
	const kubectl = "kubectl nested connect demo -- kubectl "
	u.run(kubectl + "wait --for=create serviceaccount/default --timeout=2m")
	u.run(kubectl + "run " + name + " --image=busybox:1.37 -- sh -c 'cat /proc/sys/kernel/random/uuid; trap exit TERM; sleep 3600 & wait'")
	logs := func() (string, error) { return u.try(kubectl + "logs " + name) }
	u.Eventually(logs).Should(HaveLen(37))
	first := u.run(kubectl + "logs " + name)
	return func() { u.Eventually(logs).Should(Equal(first)) }
}

func (u *user) expectNoTrace() {
	u.t.Helper()
	u.Eventually(u.try).WithArguments("kubectl get -o name crds,namespaces,nodes,persistentvolumes,priorityclasses,clusterroles,clusterrolebindings," +
		"validatingadmissionpolicies,validatingadmissionpolicybindings,validatingwebhookconfigurations,mutatingwebhookconfigurations",
	).ShouldNot(MatchRegexp(`/(nested|tenantprofiles|cell|demo-|pvc-)`))
}
