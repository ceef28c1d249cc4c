package vnagent_test

import (
	"crypto/tls"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"
)

func TestAVersionOfTLSBelowTheFlagsIsRefused(t *testing.T) {
	g := NewWithT(t)
	config, err := rest.TLSConfigFor(identity{}.config(g))
	g.Expect(err).NotTo(HaveOccurred())
	config.MaxVersion = tls.VersionTLS12
	_, err = (&tls.Dialer{Config: config}).DialContext(t.Context(), "tcp", strings.TrimPrefix(agentURL, "https://"))
	g.Expect(err).To(MatchError(ContainSubstring("protocol version")))
}
