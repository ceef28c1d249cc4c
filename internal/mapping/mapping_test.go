package mapping

import (
	"math/rand/v2"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/validation"
)

func TestStoredNamesNeverChange(t *testing.T) {
	g := NewWithT(t)
	g.Expect(Tenant{Name: "demo", ID: "0123456789"}.Namespace("default")).To(Equal("demo-default-ny2lgo5u5jfc3eip"))
	g.Expect(Tenant{Name: "kube", ID: "0123456789"}.Namespace("default")).To(Equal("t-kube-default-ny2lgo5u5jfc3eip"))
	g.Expect(Data("settings")).To(Equal("settings"))
	g.Expect(Data("kube-root-ca.crt")).To(Equal("x-nested-root-ca.crt"))
	g.Expect(Data("x-nested-root-ca.crt")).To(Equal("x-nested-copy-a342jcmkf6jdhuqb"))
}

func TestNamespacesAreValidAndDistinct(t *testing.T) {
	g := NewWithT(t)
	random := rand.New(rand.NewPCG(1, 2))
	// A small alphabet makes the readable parts collide, which leaves the hash to tell them apart.
	word := func(alphabet string, longest int) string {
		var b strings.Builder
		for range random.IntN(longest - 1) {
			b.WriteByte(alphabet[random.IntN(len(alphabet))])
		}
		return "a" + b.String() + "0"
	}
	seen := map[string]string{}
	for range 5000 {
		tenant, namespace := Tenant{Name: word("a-.", 63), ID: word("a-", 4)}, word("a-", 63)
		got := tenant.Namespace(namespace)
		g.Expect(validation.IsDNS1123Label(got)).To(BeEmpty(), got)
		source := tenant.ID + " " + namespace
		if earlier, ok := seen[got]; ok {
			g.Expect(source).To(Equal(earlier))
		}
		seen[got] = source
	}
}

func BenchmarkNamespace(b *testing.B) {
	tenant := Tenant{Name: "acme", ID: "0b5e2f0c-6f4e-4a55-9d0a-3c1f6f1f7a10"}
	for b.Loop() {
		tenant.Namespace("shop")
	}
}
