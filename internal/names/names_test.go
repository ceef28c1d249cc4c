package names

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/validation"
)

var suffixes = []string{Etcd, APIServer, ControllerManager, Scheduler, EtcdClient, APIServerInternal}

// Changing one of these renames a running tenant's objects.
func TestComponent(t *testing.T) {
	for cluster, want := range map[string]string{
		"demo":                  "demo-etcd",
		"a.b":                   "a-b-2e7336dc-etcd",
		"1":                     "c1-6b86b273-etcd",
		strings.Repeat("x", 47): strings.Repeat("x", 47) + "-etcd",
	} {
		NewWithT(t).Expect(Component(cluster, Etcd)).To(Equal(want))
	}
}

func TestComponentNamesAreValidAndDistinct(t *testing.T) {
	g := NewWithT(t)
	long := strings.Repeat("x", 62)
	clusters := []string{"a", "a.b", "a-b", "1", "c1", "a-controller", long + "a", long + "b", strings.Repeat("x-", 31) + "x"}
	for _, suffix := range suffixes {
		clusters = append(clusters, "a-"+suffix)
	}
	seen := map[string]bool{}
	for _, cluster := range clusters {
		for _, suffix := range suffixes {
			name := Component(cluster, suffix)
			g.Expect(validation.IsDNS1035Label(name)).To(BeEmpty(), name)
			g.Expect(len(name)).To(BeNumerically("<=", 52), name)
			g.Expect(seen).NotTo(HaveKey(name))
			seen[name] = true
		}
	}
}

func TestNoSuffixEndsInAnother(t *testing.T) {
	for _, a := range suffixes {
		for _, b := range suffixes {
			NewWithT(t).Expect(a).NotTo(HaveSuffix("-" + b))
		}
	}
}

func TestLabel(t *testing.T) {
	g := NewWithT(t)
	long := strings.Repeat("x.", 100)
	g.Expect(Label("a.b")).To(Equal("a.b"))
	g.Expect(validation.IsValidLabelValue(Label(long + "a"))).To(BeEmpty())
	g.Expect(Label(long + "a")).NotTo(Equal(Label(long + "b")))
}
