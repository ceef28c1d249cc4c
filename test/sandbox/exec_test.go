//go:build e2e && linux

package sandbox_test

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	. "github.com/onsi/gomega"
)

func TestExecIsTheCallersProcess(t *testing.T) {
	g := up(t)
	cmd := sandbox("exec", "--", "sh", "-c", `cat > "$1"; id -u; exit 7`, "sh", "a $file")
	cmd.Dir, cmd.Stdin = t.TempDir(), strings.NewReader("from stdin")

	out, err := output(cmd)

	g.Expect(exitCode(err)).To(Equal(7))
	g.Expect(out).To(Equal(fmt.Sprint(os.Getuid())))
	g.Expect(os.ReadFile(filepath.Join(cmd.Dir, "a $file"))).To(BeEquivalentTo("from stdin"))
}

func TestExecDeliversSignals(t *testing.T) {
	g := up(t)
	cmd := sandbox("exec", "--", "sh", "-c", `trap "exit 42" TERM; echo trapped; for i in $(seq 600); do sleep 0.1; done`)
	stdout, err := cmd.StdoutPipe()
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(cmd.Start()).To(Succeed())
	g.Expect(bufio.NewReader(stdout).ReadString('\n')).To(Equal("trapped\n"))

	g.Expect(cmd.Process.Signal(syscall.SIGTERM)).To(Succeed())

	g.Expect(exitCode(cmd.Wait())).To(Equal(42))
}

func TestExecOfAnAbsentProgram(t *testing.T) {
	g := up(t)
	_, err := inside("no-such-program")
	g.Expect(exitCode(err)).To(Equal(127))
	g.Expect(err).To(MatchError(ContainSubstring("no-such-program")))
}

func TestExecWithinExec(t *testing.T) {
	g := up(t)
	g.Expect(inside(program, "exec", "--", "kubectl", "get", "--raw", "/readyz")).To(Equal("ok"))
	g.Expect(inside(program, "status")).To(ContainSubstring("is up"))
}
