package userdata

import (
	"crypto/rand"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
)

var (
	someAgent = Agent{Cloud: "aws", Cell: "c-1", NodeAddress: "node.example:8443", NodeCA: "-----BEGIN\nEND\n'$(x)\n"}
	someImage = infrav1.CellImage{BundleURL: "https://example.com/b.tar.gz", BundleSHA256: strings.Repeat("a", 64)}
)

func noise(length int) string {
	var text strings.Builder
	for text.Len() < length {
		text.WriteString(rand.Text())
	}
	return text.String()[:length]
}

func TestAgentAndExtraComeBackUnchanged(t *testing.T) {
	for _, extra := range []string{"#cloud-config\nruncmd: [é]\n--nested-cell--\n", "#!/bin/sh\n" + noise(8180)} {
		g := NewWithT(t)
		data, err := Render(someAgent, someImage, extra)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(Parse(data)).To(Equal(someAgent))
		g.Expect(part(data, extraName)).To(BeEquivalentTo(extra))
		g.Expect(Render(someAgent, someImage, extra)).To(Equal(data))
	}
}

func TestRefusals(t *testing.T) {
	g := NewWithT(t)
	g.Expect(Render(someAgent, someImage, "#!"+noise(30000))).Error().To(MatchError(ContainSubstring("limit is 16384")))
	g.Expect(Render(someAgent, someImage, "#include\nhttps://example.com")).Error().To(MatchError(ContainSubstring("must begin")))
	g.Expect(Parse([]byte("#cloud-config"))).Error().To(MatchError(ContainSubstring("not a cell's")))
}

func TestAProxyWithoutAPortIsAt80(t *testing.T) {
	agent := someAgent
	agent.Proxy.URL = "http://proxy.example"
	NewWithT(t).Expect(bootScript(agent, someImage)).To(ContainSubstring("https_proxy=http://proxy.example:80 "))
}
