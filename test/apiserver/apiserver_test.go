package apiserver_test

import (
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/discovery"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/parts"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/apiserver"
)

func TestServesThePinnedReleaseWithTheOptions(t *testing.T) {
	g := NewWithT(t)
	server, err := apiserver.StartWith(apiserver.Options{
		CRDDirs: []string{"testdata"},
		Flags:   map[string]string{"runtime-config": "autoscaling/v2=false"},
	})
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { g.Expect(server.Stop()).To(Succeed()) })
	client := discovery.NewDiscoveryClientForConfigOrDie(server.Config)

	g.Expect(client.ServerVersion()).To(HaveField("GitVersion", parts.Super.Version))
	g.Expect(client.ServerResourcesForGroupVersion("example.com/v1")).
		To(HaveField("APIResources", ConsistOf(HaveField("Kind", "Widget"))))
	_, err = client.ServerResourcesForGroupVersion("autoscaling/v2")
	g.Expect(err).To(MatchError(ContainSubstring("could not find")))
}
