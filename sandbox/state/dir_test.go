package state

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func TestNames(t *testing.T) {
	g := NewWithT(t)
	g.Expect(Named("")).To(WithTransform(Dir.Name, Equal(DefaultName)))
	for _, name := range []string{"a", "ci-2", strings.Repeat("a", 32)} {
		dir, err := Named(name)
		g.Expect(dir.Name(), err).To(Equal(name))
		g.Expect(len(dir.RuntimeSocket("node-1")+".ttrpc")).To(BeNumerically("<", 104), "the limit on a socket's path")
	}
	for _, name := range []string{"..", "a/b", "a b", "A", "-a", "a-", "a\n", strings.Repeat("a", 33)} {
		g.Expect(Named(name)).Error().To(MatchError(ContainSubstring(NameVariable)), name)
	}
}
