package mapping

import (
	"cmp"
	"math/rand/v2"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/validation"
)

func TestNodeNamesAreValidAndNeverCollide(t *testing.T) {
	g, dice := NewWithT(t), rand.New(rand.NewPCG(1, 2))
	word := func(length int, inner string) string {
		letters := []byte(strings.Repeat("a", length))
		// Most of it is the same for all, as a clash would come from the part that is cut off.
		for i := max(length-30, 1); i < length-1; i += 2 {
			letters[i] = inner[dice.IntN(len(inner))]
		}
		return string(letters)
	}
	seen := map[string][2]string{}
	for range 3000 {
		target, node, hostname := word(1+dice.IntN(40), "a-"), word(1+dice.IntN(253), "ab-."), word(1+dice.IntN(63), "ab-._")
		g.Expect(validation.IsDNS1123Subdomain(Node(target, node))).To(BeEmpty())
		g.Expect(validation.IsValidLabelValue(Hostname(target, hostname))).To(BeEmpty())
		for shown, of := range map[string][2]string{"node " + Node(target, node): {target, node}, "host " + Hostname(target, hostname): {target, hostname}} {
			g.Expect(cmp.Or(seen[shown], of)).To(Equal(of), shown)
			seen[shown] = of
		}
		prefix, _, _ := TargetOf(Node(target, node))
		g.Expect(prefix).To(Equal(target))
	}
	g.Expect([]string{Node("gpu", "node-1"), Node("", "node-1")}).To(HaveExactElements("gpu.node-1", "node-1"))
}
