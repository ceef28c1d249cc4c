package daemon

import (
	"crypto/tls"
	"testing"

	. "github.com/onsi/gomega"
)

func TestTLSRaisesAServersVersionAndNeverLowersIt(t *testing.T) {
	for asked, want := range map[uint16]uint16{tls.VersionTLS10: tls.VersionTLS12, tls.VersionTLS13: tls.VersionTLS13} {
		config := TLS{func(c *tls.Config) { c.MinVersion = asked }}.Apply(&tls.Config{MinVersion: tls.VersionTLS12})
		NewWithT(t).Expect(config.MinVersion).To(Equal(want))
	}
}
