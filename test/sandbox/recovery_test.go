//go:build e2e && linux

package sandbox_test

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

func TestUpLeavesARunningSandboxAsItIs(t *testing.T) {
	g := up(t)
	hub, err := dir.Hub().PID()
	g.Expect(err).NotTo(HaveOccurred())

	g.Expect(output(sandbox("up", "--bare"))).To(ContainSubstring("is up"))
	_, err = output(sandbox("up", "--bare", "--domain", "other.test"))

	g.Expect(err).To(MatchError(ContainSubstring("--domain")))
	g.Expect(dir.Hub().PID()).To(Equal(hub))
}

func TestRecoveryAndDown(t *testing.T) {
	g := up(t)
	processes := hubProcesses(g)
	keeper, err := dir.Keeper().PID()
	g.Expect(keeper, err).To(BeNumerically(">", 1))

	t.Log("the keeper is killed")
	g.Expect(syscall.Kill(keeper, syscall.SIGKILL)).To(Succeed())
	g.Eventually(processes).Should(BeEmpty())
	g.Expect(output(sandbox("status"))).Error().To(MatchError(ContainSubstring("is not up")))

	t.Log("the next up is killed while the cluster boots")
	interrupted := sandbox(upBare...)
	g.Expect(interrupted.Start()).To(Succeed())
	g.Eventually(dir.Hub().PID).WithPolling(10 * time.Millisecond).ShouldNot(BeZero())
	g.Expect(interrupted.Process.Kill()).To(Succeed())
	g.Expect(interrupted.Wait()).To(MatchError(ContainSubstring("killed")))
	g.Expect(output(sandbox("status"))).Error().To(MatchError(ContainSubstring("not finished starting")))

	t.Log("the one after it finishes the job")
	g.Expect(output(sandbox(upBare...))).To(ContainSubstring("is up"))
	g.Expect(kubectl("run", "after", "--image", busybox, "--restart", "Never", "--", "echo", "recovered")).To(ContainSubstring("created"))
	g.Expect(logOf(g, "after")).To(Equal("recovered"))

	t.Log("down leaves nothing, and may be repeated")
	processes = hubProcesses(g)
	for range 2 {
		g.Expect(output(sandbox("down"))).To(BeEmpty())
		g.Expect(processes()).To(BeEmpty())
		g.Expect(string(dir)).NotTo(BeAnExistingFile())
	}
}

// hubProcesses returns a function that lists the processes in the present hub's PID namespace. The nodes' namespaces
// are nested in it and end before it does.
func hubProcesses(g *WithT) func() []string {
	hub, err := dir.Hub().PID()
	g.Expect(err).NotTo(HaveOccurred())
	// An open namespace keeps its number from being used again.
	namespace, err := os.Open(fmt.Sprintf("/proc/%d/ns/pid", hub))
	g.Expect(err).NotTo(HaveOccurred())
	list := func() (found []string) {
		want, err := namespace.Stat()
		g.Expect(err).NotTo(HaveOccurred())
		all, err := filepath.Glob("/proc/[0-9]*")
		g.Expect(err).NotTo(HaveOccurred())
		for _, process := range all {
			// A zombie has no command line, and is the business of the host's init.
			command, _ := os.ReadFile(process + "/cmdline")
			if info, err := os.Stat(process + "/ns/pid"); err == nil && os.SameFile(info, want) && len(command) > 0 {
				found = append(found, string(command))
			}
		}
		return found
	}
	g.Expect(list()).To(ContainElement(HavePrefix("kube-apiserver")))
	return list
}
