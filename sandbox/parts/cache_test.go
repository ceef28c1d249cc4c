package parts

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	. "github.com/onsi/gomega"
)

func newCache(t *testing.T) Cache {
	return Cache{Dir: t.TempDir(), Root: t.TempDir(), OS: runtime.GOOS, Progress: io.Discard}
}

func TestAnEntryIsFilledOnce(t *testing.T) {
	g := NewWithT(t)
	cache := newCache(t)
	var fills atomic.Int32
	var callers sync.WaitGroup
	contents := make([][]byte, 8)
	for i := range contents {
		callers.Go(func() {
			dir, _ := cache.Entry(t.Context(), "entry", func(dir string) error {
				fills.Add(1)
				return os.WriteFile(filepath.Join(dir, "file"), []byte("whole"), 0o644)
			})
			contents[i], _ = os.ReadFile(filepath.Join(dir, "file"))
		})
	}
	callers.Wait()
	g.Expect(fills.Load()).To(BeEquivalentTo(1))
	g.Expect(contents).To(HaveEach(BeEquivalentTo("whole")))
}

func TestAFailedOrKilledFillLeavesNothing(t *testing.T) {
	g := NewWithT(t)
	cache := newCache(t)
	broken := errors.New("broken")
	var partial string
	_, err := cache.Entry(t.Context(), "entry", func(dir string) error {
		partial = dir
		return broken
	})
	g.Expect(err).To(MatchError(broken))
	g.Expect(os.MkdirAll(filepath.Join(partial, "left-by-a-killed-process"), 0o755)).To(Succeed())

	dir, err := cache.Entry(t.Context(), "entry", func(dir string) error { return os.Mkdir(filepath.Join(dir, "new"), 0o755) })

	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(os.ReadDir(dir)).To(ConsistOf(HaveField("Name()", "new")))
}

func TestAPartIsBuiltStampedAndRebuiltWhenItsSourceChanges(t *testing.T) {
	g := NewWithT(t)
	cache := newCache(t)
	part := Part{Name: "hello", Module: ".", Programs: map[string]string{"hello": "."}, Stamp: map[string]string{"main.version": "v9"}}
	g.Expect(os.WriteFile(filepath.Join(cache.Root, "go.mod"), []byte("module hello\n"), 0o644)).To(Succeed())

	for _, word := range []string{"first", "second"} {
		source := "package main\nvar version string\nfunc main() { println(`" + word + "`, version) }\n"
		g.Expect(os.WriteFile(filepath.Join(cache.Root, "main.go"), []byte(source), 0o644)).To(Succeed())
		program, err := cache.Program(t.Context(), part, "hello")
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(exec.Command(program).CombinedOutput()).To(BeEquivalentTo(word + " v9\n"))
	}
}
